// Shows ThreadSanitizer the locks. Abseil comes prebuilt without it, so it would see no absl::Mutex
// taken, and report all that one guards as a race. CMakeLists.txt has the linker send the calls
// that lock or unlock through here. To use another such call, add it in both places.
#include "absl/synchronization/mutex.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>

// Under ThreadSanitizer the header expects this of the library, which lacks it.
void absl::Mutex::Dtor() { __tsan_mutex_destroy(this, __tsan_mutex_not_static); }

namespace varibatch::tsan {

using absl::synchronization_internal::KernelTimeout;

// Declares the library's function as Real<name>, and begins the definition of its wrapper.
#define VARIBATCH_WRAP(Result, name, symbol, ...)          \
  Result Real##name(__VA_ARGS__) asm("__real_" symbol);    \
  Result Wrapped##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result Wrapped##name(__VA_ARGS__)

// A wait gives up the lock and takes it again.
template <typename Wait>
bool Waiting(absl::Mutex* mutex, const Wait& wait) {
  __tsan_mutex_pre_unlock(mutex, 0);
  __tsan_mutex_post_unlock(mutex, 0);
  __tsan_mutex_pre_lock(mutex, 0);
  const bool result = wait();
  __tsan_mutex_post_lock(mutex, 0, 0);
  return result;
}

VARIBATCH_WRAP(void, Lock, LOCK_SYMBOL, absl::Mutex* mutex) {
  __tsan_mutex_pre_lock(mutex, 0);
  RealLock(mutex);
  __tsan_mutex_post_lock(mutex, 0, 0);
}

VARIBATCH_WRAP(bool, TryLock, TRY_LOCK_SYMBOL, absl::Mutex* mutex) {
  __tsan_mutex_pre_lock(mutex, __tsan_mutex_try_lock);
  const bool locked = RealTryLock(mutex);
  __tsan_mutex_post_lock(mutex, __tsan_mutex_try_lock | (locked ? 0 : __tsan_mutex_try_lock_failed),
                         0);
  return locked;
}

VARIBATCH_WRAP(void, Unlock, UNLOCK_SYMBOL, absl::Mutex* mutex) {
  __tsan_mutex_pre_unlock(mutex, 0);
  RealUnlock(mutex);
  __tsan_mutex_post_unlock(mutex, 0);
}

VARIBATCH_WRAP(void, Release, RELEASE_SYMBOL, absl::ReleasableMutexLock* lock) {
  // Its one member, which is private, points to the mutex.
  static_assert(sizeof *lock == sizeof(absl::Mutex*));
  absl::Mutex* mutex = *reinterpret_cast<absl::Mutex**>(lock);
  __tsan_mutex_pre_unlock(mutex, 0);
  RealRelease(lock);
  __tsan_mutex_post_unlock(mutex, 0);
}

VARIBATCH_WRAP(bool, Await, AWAIT_SYMBOL, absl::Mutex* mutex, const absl::Condition& condition,
               KernelTimeout timeout) {
  return Waiting(mutex, [&] { return RealAwait(mutex, condition, timeout); });
}

VARIBATCH_WRAP(bool, Wait, WAIT_SYMBOL, absl::CondVar* changed, absl::Mutex* mutex,
               KernelTimeout timeout) {
  return Waiting(mutex, [&] { return RealWait(changed, mutex, timeout); });
}

}  // namespace varibatch::tsan
#endif
