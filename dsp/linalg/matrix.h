// A dense matrix that someone else owns.
#pragma once

struct matrix {
    const double *elements; // row by row
    int rows, columns;
};
