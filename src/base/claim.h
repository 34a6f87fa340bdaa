/* Files that one process has to itself. A claim is a lock, so it ends with its process, however that ends. */
#pragma once

/* Creates and claims a file, in place of one that nobody claims any more. Closing the descriptor ends the claim. On
 * failure it is -1, and errno is EBUSY if another process has the file. */
int claim_file(const char *path);
