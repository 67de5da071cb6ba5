/* Only what the C++ library needs in order to parse. */
#pragma once
typedef struct {
  int state;
} mbstate_t;
