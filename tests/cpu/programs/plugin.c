/* Built twice, with different answers at the same place. */
int answer(void)
{
    return ANSWER;
}
