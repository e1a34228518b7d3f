#ifndef KELEK_BASE_COW_H_
#define KELEK_BASE_COW_H_

#include <atomic>
#include <cstdint>
#include <utility>

namespace kelek {

// A value that copies share until one of them is edited. Different threads may use different
// copies freely. (shared_ptr will not do: its use_count orders no memory.)
template <typename T>
class Cow {
 public:
  Cow() = default;
  explicit Cow(T value) : shared_(new Shared{.value = std::move(value)}) {}
  Cow(const Cow& other) : shared_(other.shared_) {
    if (shared_ != nullptr) shared_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Cow(Cow&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  Cow& operator=(Cow other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Cow() {
    if (shared_ != nullptr && shared_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete shared_;
    }
  }

  explicit operator bool() const { return shared_ != nullptr; }
  const T* get() const { return shared_ != nullptr ? &shared_->value : nullptr; }
  const T& operator*() const { return shared_->value; }
  const T* operator->() const { return &shared_->value; }

  // This copy's own value, made first if it was shared or absent.
  T& Edit() {
    if (shared_ == nullptr) {
      *this = Cow(T());
    } else if (shared_->owners.load(std::memory_order_acquire) != 1) {
      *this = Cow(shared_->value);
    }
    return shared_->value;
  }

  // Identity, not equality: true while neither copy has been edited.
  bool operator==(const Cow&) const = default;

 private:
  struct Shared {
    std::atomic<uint32_t> owners = 1;
    T value;
  };

  Shared* shared_ = nullptr;
};

}  // namespace kelek

#endif  // KELEK_BASE_COW_H_
