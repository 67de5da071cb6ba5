// The core's end of a DMA channel, which fills or drains a ring of packets.
#pragma once

#include "scalars.h"

// What a column of cores receives before a run of turns. The kernel's scalars follow it.
struct Orders {
  int turns, programs[3], rows;
  short columns, column; // If the second channel runs along the rows; else zeros.
  int signs_off;         // Its work ends in no store, so an empty packet says when it has ended.
  unsigned dealt;        // A bit for each load.
  int first[4], step[4]; // For each row, which piece it does in a turn.
} __attribute__((may_alias));

// Tiles are aligned and padded to lines, which the C library's functions would not know.
typedef int Line __attribute__((vector_size(64), may_alias));

__attribute__((noinline, no_builtin)) static void clear(i8 *to, int bytes) {
  LOOP(at, bytes, sizeof(Line)) * (Line *)(to + at) = Line();
}
__attribute__((noinline, no_builtin)) static void copy(i8 *__restrict to, const i8 *__restrict from,
                                                       int bytes) {
  LOOP(at, bytes, sizeof(Line)) * (Line *)(to + at) = *(const Line *)(from + at);
}

// It is no template, so that all channels share one copy of the code.
struct Channel {
  i8 *ring;
  int packet, size; // In bytes, and powers of two.
  int to_take, to_give;
  // The cores that receive the same stream, and this one's place among them.
  int listeners = 1, place = 0;
  int at = 0;

  // A list in braces would be copied from a table, by a memcpy that nothing else needs.
  __attribute__((always_inline)) Channel(i8 *ring, int packet, int size, int to_take, int to_give)
      : ring(ring), packet(packet), size(size), to_take(to_take), to_give(to_give) {}

  void listen(int cores, int own) { listeners = cores, place = own; }
  __attribute__((always_inline)) i8 *take() { return acquire_greater_equal(to_take, 1), ring + at; }
  __attribute__((always_inline)) void give() {
    release(to_give, 1), at = (at + packet) & (size - 1);
  }

  // A load that the cores do not share comes once for each of them, and each skips the others'.
  __attribute__((noinline)) void skip(int bytes) {
    ROLLED for (; bytes > 0; bytes -= packet) take(), give();
  }
  i8 *borrow(bool is_dealt) { return skip(is_dealt ? place * packet : 0), take(); }
  void give_back(bool is_dealt) { give(), skip(is_dealt ? (listeners - 1 - place) * packet : 0); }

  __attribute__((noinline)) void receive(i8 *to, int bytes, bool is_dealt) {
    const int padded = is_dealt ? (bytes + packet - 1) & -packet : 0;
    skip(place * padded);
    ROLLED for (int done = 0; done < bytes; done += packet, give())
        copy(to + done, take(), smaller(bytes, packet));
    skip((listeners - 1 - place) * padded);
  }

  __attribute__((noinline)) void send(const i8 *from, int bytes) {
    ROLLED for (int done = 0; done < bytes; done += packet, give()) {
      i8 *const to = take();
      if (bytes < packet) clear(to, packet);
      copy(to, from + done, smaller(bytes, packet));
    }
  }
};
