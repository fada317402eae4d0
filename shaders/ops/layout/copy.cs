// Copies src to dst in row order, bit for bit. They are views of one dtype and one number of
// elements, with any shapes, strides and padding. src may also be a scalar, which fills dst.
//
// Defines: those of ops/elementwise/loop.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/elementwise/loop.h"

Bits compute(uint index, Bits src) { return src; }
