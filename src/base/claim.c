#include "base/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

/* False if another process has the file, or had it and took its name away. A file system may have no locks at all. */
static bool lock(int fd, const char *path)
{
    struct stat held, named;
    struct flock first_byte = {.l_type = F_WRLCK, .l_len = 1}; /* SQLite locks others of the same file */
    if (fcntl(fd, F_OFD_SETLK, &first_byte) != 0 && (errno == EAGAIN || errno == EACCES))
        return false;
    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

static int open_locked(const char *path, int flags)
{
    int fd = open(path, flags, 0666);
    if (fd < 0 || lock(fd, path))
        return fd;
    close(fd);
    errno = EBUSY;
    return -1;
}

int claim_file(const char *path)
{
    int fd = open_locked(path, FLAGS | O_CREAT | O_EXCL);
    int abandoned = fd < 0 && errno == EEXIST ? open_locked(path, FLAGS) : -1;
    if (abandoned < 0)
        return fd;
    bool removed = unlink(path) == 0;
    close(abandoned);
    fd = removed ? open_locked(path, FLAGS | O_CREAT | O_EXCL) : -1;
    if (fd < 0 && errno == EEXIST)
        errno = EBUSY;
    return fd;
}
