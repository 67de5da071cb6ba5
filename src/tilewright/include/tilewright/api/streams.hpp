// The AIE API's buffer streams: items taken from memory, or put there, one after another.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// How far the pointer moves is the return value's, or is left in `bytes`.
template <class Item, bool Aligned> Item read_item(const void *from, unsigned &bytes) {
  using T = element_t<Item>;
  bytes = sizeof(Item);
  if constexpr (Vector<Item>)
    return load_unaligned_v<Item::size()>((const T *)from, Aligned ? Item::size() : 1);
  else if constexpr (BlockVector<Item> || SparseVector<Item>)
    return read_next((const typename Item::in_memory *)from, bytes);
  else
    return *(const Item *)from;
}

template <bool Aligned, class Item> unsigned write_item(void *to, const Item &item) {
  using T = element_t<Item>;
  if constexpr (BlockVector<Item>)
    return write_next((typename Item::in_memory *)to, item.to_native());
  else if constexpr (Vector<Item>)
    store_unaligned_v((T *)to, item, Aligned ? Item::size() : 1);
  else
    *(Item *)to = item;
  return sizeof(Item);
}

template <class Item, bool Aligned> class input_buffer_stream {
public:
  using vector_type = Item;

  input_buffer_stream(const element_t<Item> *first) : at((const char *)first) {}
  Item pop() {
    unsigned bytes;
    Item item = read_item<Item, Aligned>(at, bytes);
    return at += bytes, item;
  }
  input_buffer_stream &operator>>(Item &item) { return item = pop(), *this; }
  void seek(int items) { at += items * int(Item::memory_bytes()); }
  Item pop_seek(int items) {
    Item item = pop();
    return seek(items), item;
  }

private:
  const char *at;
};

template <class Item, bool Aligned> class output_buffer_stream {
public:
  using vector_type = Item;

  output_buffer_stream(element_t<Item> *first) : at((char *)first) {}
  void push(const Item &item) { at += write_item<Aligned>(at, item); }
  template <Accum Sum> void push(const Sum &sum, int shift = 0) {
    push(sum.template to_vector<element_t<Item>>(shift));
  }
  output_buffer_stream &operator<<(const auto &item) { return push(item), *this; }
  void seek(int items) { at += items * int(Item::memory_bytes()); }
  void push_seek(const auto &item, int items) { push(item), seek(items); }
  void flush() {}

private:
  char *at;
};

} // namespace detail

#define TW_STREAM(prefix, way, Item, aligned)                                                      \
  template <class T, unsigned N, TW_BANK>                                                          \
  using prefix##_##way##_buffer_stream =                                                           \
      detail::way##_buffer_stream<Item<std::remove_const_t<T>, N>, aligned>;
#define TW_STREAMS(prefix, Item, aligned)                                                          \
  TW_STREAM(prefix, input, Item, aligned) TW_STREAM(prefix, output, Item, aligned)
#define TW_MADE_STREAMS(prefix, aligned)                                                           \
  TW_STREAMS(prefix, vector, aligned)                                                              \
  template <unsigned N, TW_BANK, class T>                                                          \
  auto make_##prefix##_input_buffer_stream(const T *first) {                                       \
    return prefix##_input_buffer_stream<T, N>(first);                                              \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T> auto make_##prefix##_output_buffer_stream(T *first) {    \
    return prefix##_output_buffer_stream<T, N>(first);                                             \
  }
TW_MADE_STREAMS(vector, true)
TW_MADE_STREAMS(unaligned_vector, false)
TW_STREAM(sparse_vector, input, sparse_vector, false)
TW_STREAMS(block_vector, block_vector, false)
TW_STREAMS(block_vector_restrict, block_vector, false)
TW_STREAMS(bfp_vector, block_vector, false)
TW_STREAMS(bfp_vector_restrict, block_vector, false)

} // namespace aie

TW_END_INLINE
