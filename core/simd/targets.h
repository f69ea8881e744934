#pragma once

// Include before any Highway header.
//
// Every routine in this folder fixes the order of its floating-point operations whatever the
// vector width, so all targets with fused multiply-add give the same bits. The targets left out
// here would add build time and no speed.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
