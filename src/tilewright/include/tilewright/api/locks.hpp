// The AIE API's wrappers of the core's locks, and buffers that they guard.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// Takes from one lock, and gives to another.
class lock_pair {
public:
  lock_pair(unsigned taken, unsigned given) : taken(taken), given(given) {}
  lock_pair(const lock_pair &) = delete;
  void lock() { acquire_greater_equal(taken, 1); }
  void unlock() { release(given, 1); }

private:
  unsigned taken, given;
};

} // namespace detail

struct mutex : detail::lock_pair {
  mutex(unsigned id) : lock_pair(id, id) { unlock(); }
};
template <unsigned Readers = 1, unsigned Writers = 1> struct producer_sem : detail::lock_pair {
  TW_REQUIRE(Readers == 1 && Writers == 1, "a semaphore has one reader and one writer");
  producer_sem(unsigned filled, unsigned empty) : lock_pair(empty, filled) {}
};
template <unsigned Readers = 1, unsigned Writers = 1> struct consumer_sem : detail::lock_pair {
  TW_REQUIRE(Readers == 1 && Writers == 1, "a semaphore has one reader and one writer");
  consumer_sem(unsigned filled, unsigned empty) : lock_pair(filled, empty) {}
};

struct adopt_lock_t {};

class scoped_lock {
public:
  explicit scoped_lock(detail::lock_pair &locks) : held(locks) { held.lock(); }
  scoped_lock(adopt_lock_t, detail::lock_pair &locks) : held(locks) {}
  scoped_lock(const scoped_lock &) = delete;
  ~scoped_lock() { held.unlock(); }

private:
  detail::lock_pair &held;
};
template <unsigned = 1, unsigned = 1> using producer_lock = scoped_lock;
template <unsigned = 1, unsigned = 1> using consumer_lock = scoped_lock;

void locked(auto work, auto &...locks) {
  if constexpr (sizeof...(locks) == 0)
    work();
  else
    [&](auto &first, auto &...others) {
      scoped_lock hold(first);
      locked(work, others...);
    }(locks...);
}

namespace detail {

// `View` is a span, a pointer or an array.
template <class View, class Locks, class Turns> class buffers_in_turn;
template <class View, class Locks, size_t... Turn>
class buffers_in_turn<View, Locks, std::index_sequence<Turn...>> {
  static constexpr bool is_span = std::is_class_v<View>;
  using Held = std::decay_t<View>;

public:
  using value_type = element_t<std::remove_pointer_t<Held>>;
  static constexpr unsigned num_buffers = sizeof...(Turn);

  buffers_in_turn(decltype((void)Turn, (value_type *)nullptr)... buffers, Locks &locks,
                  auto... sizes)
      : views{view_of(buffers, sizes...)...}, locks(locks),
        count((std::extent_v<View> + ... + sizes)) {}

  Held &acquire() { return locks.lock(), views[turn]; }
  void release() { locks.unlock(), turn = (turn + 1) % num_buffers; }
  unsigned current_index() const { return turn; }
  size_t size() const {
    if constexpr (is_span)
      return views[0].size();
    else
      return count;
  }

private:
  static Held view_of(value_type *buffer, auto... sizes) {
    if constexpr (is_span)
      return View(buffer, sizes...);
    else
      return buffer;
  }

  Held views[num_buffers];
  Locks &locks;
  size_t count;
  unsigned turn = 0;
};

} // namespace detail

template <class View, unsigned Count = 2, unsigned = 1, unsigned = 1>
using buffered_input =
    detail::buffers_in_turn<View, consumer_sem<>, std::make_index_sequence<Count>>;
template <class View, unsigned Count = 2, unsigned = 1, unsigned = 1>
using buffered_output =
    detail::buffers_in_turn<View, producer_sem<>, std::make_index_sequence<Count>>;

} // namespace aie

TW_END_INLINE
