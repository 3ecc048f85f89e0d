// Preloaded into Redis, this moves its wall clock by the hours in the first byte of $CLOCK_OFFSET_FILE.
// libfaketime cannot do that, since it and Redis's allocator call each other as they start.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

static volatile signed char *hours;

__attribute__((constructor)) static void map_file(void) {
  hours = mmap(NULL, 1, PROT_READ, MAP_SHARED, open(getenv("CLOCK_OFFSET_FILE"), O_RDONLY | O_CLOEXEC), 0);
}

int gettimeofday(struct timeval *now, void *zone) {
  struct timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  now->tv_sec = real.tv_sec + (hours ? *hours * 3600 : 0);
  now->tv_usec = real.tv_nsec / 1000;
  return 0;
}

time_t time(time_t *out) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return out ? *out = now.tv_sec : now.tv_sec;
}
