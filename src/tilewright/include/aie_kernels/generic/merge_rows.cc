// The row of a table that each of BLOCK tokens takes: its own position in the sequence, or for a
// placeholder the next row of its kind. Block 0 starts a sequence.
#include "../common.h"

extern "C" void merge_rows(int32 *tokens, int32 *rows, int32 block) {
  static int32 next_rows[2];
  library::traced timer;
  int32 sound = block ? next_rows[0] : AUDIO_AT, picture = block ? next_rows[1] : VISION_AT;
  for (int i = 0; i < BLOCK; i++) {
    bool is_sound = tokens[i] == AUDIO_TOKEN, is_picture = tokens[i] == IMAGE_TOKEN;
    rows[i] = is_sound ? sound : is_picture ? picture : block * BLOCK + i;
    sound += is_sound, picture += is_picture;
  }
  next_rows[0] = sound, next_rows[1] = picture;
}
