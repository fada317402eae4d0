// elementwise.cs, with the functions of ops/special.h for its EXPRESSION.

#include "ops/special.h"
#include "ops/elementwise/elementwise.cs"
