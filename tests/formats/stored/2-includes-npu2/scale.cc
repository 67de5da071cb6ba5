// Built with: -Iinc -Iinc/next -DCHOICE='<factor.h>' -funsigned-char
#include CHOICE

static const unsigned char digits[] = {
#embed "digit.txt"
};

extern "C" void triple(const int *in, int *out) {
  for (int i = 0; i < 16; i++)
    out[i] = in[i] * (FACTOR + (digits[0] - '0') + (char(200) > 0));
}
