# Every kernel. Each .pyx compiles this for one instruction set.

cimport cython
from libc.math cimport INFINITY, fabs, fabsf, rint, sqrtf
from libc.stdint cimport INT32_MAX, INT32_MIN, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from "<fenv.h>" nogil:
    int FE_DOWNWARD, FE_TOWARDZERO
    int fegetround()
    int fesetround(int mode)

include "simd.pxi"
include "buffers.pxi"
include "rows.pxi"
include "schedule.pxi"
include "layer.pxi"
include "floating.pxi"
include "stretch.pxi"
include "floating_dense.pxi"
include "integer_rows.pxi"
include "table.pxi"
include "table_direct.pxi"
include "error_window.pxi"
include "spike_history.pxi"
include "table_screened.pxi"
include "knots.pxi"
include "table_knots.pxi"
include "stepped.pxi"
include "stepped_float.pxi"
include "leaky.pxi"
include "leaky_dense.pxi"
include "float32_dense.pxi"
include "backward_traces.pxi"
include "backward.pxi"
include "backward_exponential.pxi"
include "backward_knots.pxi"
include "surrogate.pxi"
include "surrogate_kernels.pxi"
include "small_jobs.pxi"
include "optimizer.pxi"
include "least_squares.pxi"
include "encode.pxi"
