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

template <int Packet, int Depth, int Take, int Give> struct Channel {
  i8 *ring;
  // The cores that receive the same stream, and this one's place among them.
  int listeners = 1, place = 0;
  int at = 0;

  void listen(int cores, int own) { listeners = cores, place = own; }
  i8 *take() { return acquire_greater_equal(Take, 1), ring + at; }
  void give() { release(Give, 1), at = (at + Packet) & (Depth * Packet - 1); }

  // A load that the cores do not share comes once for each of them, and each skips the others'.
  __attribute__((noinline)) void skip(int packets) {
    ROLLED for (; packets > 0; --packets) take(), give();
  }
  i8 *borrow(bool is_dealt) { return skip(is_dealt ? place : 0), take(); }
  void give_back(bool is_dealt) { give(), skip(is_dealt ? listeners - 1 - place : 0); }

  __attribute__((noinline)) void receive(i8 *to, int bytes, bool is_dealt) {
    const int packets = is_dealt ? (bytes + Packet - 1u) / Packet : 0;
    skip(place * packets);
    ROLLED for (int done = 0; done < bytes; done += Packet, give())
        copy(to + done, take(), bytes < Packet ? bytes : Packet);
    skip((listeners - 1 - place) * packets);
  }

  __attribute__((noinline)) void send(const i8 *from, int bytes) {
    ROLLED for (int done = 0; done < bytes; done += Packet, give()) {
      i8 *const packet = take();
      if (bytes < Packet) clear(packet, Packet);
      copy(packet, from + done, bytes < Packet ? bytes : Packet);
    }
  }
};
