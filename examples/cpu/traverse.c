/*
 * Adds up one matrix twice, along its rows and down its columns. Both make the same reads, but only the first uses a
 * whole cache line while it is at hand: try `memlens record -p cpu-sim`, and `memlens report --by line`.
 */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 2048 };

__attribute__((noinline)) static void fill(double *matrix)
{
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++)
        matrix[i] = (double)(i % 10);
}

__attribute__((noinline)) static double sum_by_rows(const double *matrix)
{
    double sum = 0;
    for (size_t row = 0; row < SIDE; row++)
        for (size_t column = 0; column < SIDE; column++)
            sum += matrix[row * SIDE + column];
    return sum;
}

__attribute__((noinline)) static double sum_by_columns(const double *matrix)
{
    double sum = 0;
    for (size_t column = 0; column < SIDE; column++)
        for (size_t row = 0; row < SIDE; row++)
            sum += matrix[row * SIDE + column];
    return sum;
}

int main(void)
{
    double *matrix = malloc(sizeof *matrix * SIDE * SIDE);
    if (!matrix)
        return EXIT_FAILURE;
    fill(matrix);
    printf("by rows:    %.0f\n", sum_by_rows(matrix));
    printf("by columns: %.0f\n", sum_by_columns(matrix));
    free(matrix);
    return EXIT_SUCCESS;
}
