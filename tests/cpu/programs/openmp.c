#include <stdio.h>

int main(void)
{
    long sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 1000) num_threads(4)
    for (long i = 0; i < 3000000; i++)
        sum += i * i % 7;
    printf("%ld\n", sum);
    return 0;
}
