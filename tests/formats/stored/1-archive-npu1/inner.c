#include "shared.h"

int bias(int calls) { return STEP * calls + OFFSET; }
