// Kernels for Chess include this for the intrinsics, which every kernel already has here.
#pragma once
#ifndef TW_FOR_CHESS
#error "only Chess has <adf/intrinsics.h>: leave it out, or compile with xchesscc_wrapper"
#endif
