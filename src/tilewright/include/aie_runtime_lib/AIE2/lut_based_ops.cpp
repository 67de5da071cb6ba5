// The tables of mlir-aie's runtime library, for kernels that look them up themselves.
#include "lut_tables.h"

// Under other C++ names, since a kernel may declare these as arrays in the same file.
#define LIBRARY_TABLE(name, type) extern const library::type name##_contents __asm__(#name) = {};
LIBRARY_TABLE(exp_ilut_ab, exponential_table<true>)
LIBRARY_TABLE(exp_ilut_cd, exponential_table<true>)
LIBRARY_TABLE(exp_flut_ab, exponential_table<false>)
LIBRARY_TABLE(exp_flut_cd, exponential_table<false>)
LIBRARY_TABLE(m_inv_lut, reciprocal_table)
LIBRARY_TABLE(tanh_lut_ab, tanh_table)
LIBRARY_TABLE(tanh_lut_cd, tanh_table)
