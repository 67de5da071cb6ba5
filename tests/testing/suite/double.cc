extern "C" void twice(const int *in, int *out, int count) {
  for (int i = 0; i < count; i++)
    out[i] = 2 * in[i];
}
