# Every kernel. Each .pyx compiles this for one instruction set.

cimport cython
from libc.math cimport INFINITY, fabsf, rint, sqrtf
from libc.stdint cimport INT32_MAX, INT32_MIN, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

include "simd.pxi"
include "buffers.pxi"
include "schedule.pxi"
include "layer.pxi"
include "floating.pxi"
include "integer_rows.pxi"
include "table.pxi"
include "table_direct.pxi"
include "table_screened.pxi"
include "knots.pxi"
include "stepped.pxi"
include "stepped_float.pxi"
include "leaky.pxi"
include "backward.pxi"
include "backward_knots.pxi"
include "surrogate.pxi"
include "surrogate_kernels.pxi"
include "optimizer.pxi"
include "least_squares.pxi"
include "encode.pxi"
