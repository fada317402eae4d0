// elementwise.cs, with the functions of private/special.h for its EXPRESSION.

#include "private/special.h"
#include "elementwise.cs"
