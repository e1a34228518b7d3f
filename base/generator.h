#ifndef KELEK_BASE_GENERATOR_H_
#define KELEK_BASE_GENERATOR_H_

#include <coroutine>
#include <exception>
#include <iterator>
#include <utility>

namespace kelek {

// A sequence that a coroutine yields on demand; the standard library here lacks std::generator.
// An item is valid, and may be moved from, until the next one is asked for.
template <typename T>
class Generator {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the language fixes these names.
  struct promise_type {
    Generator get_return_object() { return Generator(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(T&& yielded) noexcept {
      item = &yielded;
      return {};
    }
    void return_void() { item = nullptr; }
    void unhandled_exception() { std::terminate(); }

    T* item = nullptr;
  };
  // NOLINTEND(readability-identifier-naming)

  struct Iterator {
    T& operator*() const { return *item; }
    void operator++() { item = generator->Next(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return item == nullptr; }

    Generator* generator;
    T* item;
  };

  Generator(Generator&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Generator& operator=(Generator&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Generator() {
    if (handle_) handle_.destroy();
  }

  // Null after the last item.
  T* Next() {
    if (!handle_.done()) handle_.resume();
    return handle_.promise().item;
  }

  Iterator begin() { return {this, Next()}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Generator(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace kelek

#endif  // KELEK_BASE_GENERATOR_H_
