#pragma once

namespace varibatch {

// A thread's right to compute, where more computations run than there are cores for. The static
// functions act on the calling thread's turn, and do nothing on a thread that has none.
class Turn {
 public:
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  // Lets other work go first, if that is due. Returns once this thread may compute.
  static void Offer() {
    if (current_ != nullptr) current_->OnOffer();
  }
  // Before waiting for another thread, which may need the turn. Offer takes it back.
  static void GiveUp() {
    if (current_ != nullptr) current_->OnGiveUp();
  }

 protected:
  // It is the calling thread's for as long as it lives.
  Turn() { current_ = this; }
  virtual ~Turn() { current_ = nullptr; }

 private:
  virtual void OnOffer() = 0;
  virtual void OnGiveUp() = 0;

  static inline thread_local Turn* current_ = nullptr;
};

}  // namespace varibatch
