#pragma once

// Include before any Highway header.
//
// Every routine in this folder fixes the order of its floating-point operations whatever the
// vector width, so all targets with fused multiply-add give the same bits. The targets left out
// here would add build time and no speed.
//
// A file that multiplies integers says so first, and also gets the target that has VNNI.
#ifdef VARIBATCH_MULTIPLIES_INTEGERS
#ifndef __clang__
// With this pass, GCC copies each integer sum twice in every round of a loop.
#pragma GCC optimize("no-tree-pre")
#endif
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
#else
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
#endif
