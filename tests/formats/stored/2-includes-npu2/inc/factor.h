#include_next <factor.h>
