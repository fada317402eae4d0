/* Timing runs and single dispatches. A time that could not be taken is NaN. */

enum { GB_BATCHES = 7, GB_TIME_ELAPSED = 0x88BF };

static double gb_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Seconds for each of `count` runs, of which the host awaits each or only the last. */
static double gb_time_batch(program_t *self, long count, int awaits_each)
{
    double start = gb_now();
    for (long n = 0; n < count; ++n)
        if (awaits_each ? program_run(self) : program_start(self)) return NAN;
    return program_finish(self) ? NAN : (gb_now() - start) / (double)count;
}

static int gb_by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef struct {
    double median, spread;
} gb_timing;

/* The first half of the time lets an idle GPU raise its clocks. Slow work gets three runs. */
static gb_timing gb_time_runs(program_t *self, double seconds, int awaits_each)
{
    gb_timing result = {NAN, NAN};
    double start = gb_now(), times[GB_BATCHES], each;
    long count = 1;
    int batches;
    do {
        if (isnan(each = gb_time_batch(self, count, awaits_each))) return result;
        count = (long)fmin(seconds / 2 / GB_BATCHES / fmax(each, 1e-9), 1000) + 1;
    } while (gb_now() - start < seconds / 2);
    batches = each * GB_BATCHES > seconds ? 3 : GB_BATCHES;
    for (int n = 0; n < batches; ++n)
        if (isnan(times[n] = gb_time_batch(self, count, awaits_each))) return result;
    qsort(times, (size_t)batches, sizeof *times, gb_by_size);
    result.median = times[batches / 2];
    result.spread = (times[batches - 1] - times[0]) / result.median;
    return result;
}

/* With timer queries, or else by waiting before and after each dispatch. */
typedef struct {
    int has_queries;
    GLuint queries[PROGRAM_DISPATCH_COUNT + 1];
    double start, seconds[PROGRAM_DISPATCH_COUNT + 1];
} gb_stopwatch;

static void gb_observe(void *user, int dispatch, int is_after)
{
    gb_stopwatch *watch = (gb_stopwatch *)user;
    if (watch->has_queries && is_after) glEndQuery(GB_TIME_ELAPSED);
    else if (watch->has_queries) glBeginQuery(GB_TIME_ELAPSED, watch->queries[dispatch]);
    else if (glFinish(), is_after)
        watch->seconds[dispatch] = fmin(watch->seconds[dispatch], gb_now() - watch->start);
    else watch->start = gb_now();
}

/* The best of three times for each. A software renderer's timer queries miss its work. */
static int gb_time_dispatches(program_t *self, gb_stopwatch *watch)
{
    const char *extensions = (const char *)glGetString(GL_EXTENSIONS);
    int has_run = 1;
    watch->has_queries =
        !gb_is_software() && extensions && strstr(extensions, "GL_EXT_disjoint_timer_query");
    glGenQueries(PROGRAM_DISPATCH_COUNT, watch->queries);
    for (int n = 0; n < PROGRAM_DISPATCH_COUNT; ++n) watch->seconds[n] = NAN;
    program_observe(self, gb_observe, watch);
    for (int round = 0; round < 3 && (has_run = !program_run(self)) != 0; ++round)
        for (int n = 0; n < PROGRAM_DISPATCH_COUNT && watch->has_queries; ++n) {
            GLuint nanoseconds = 0;
            if (!glIsQuery(watch->queries[n])) continue; /* it ran only when the object was made */
            glGetQueryObjectuiv(watch->queries[n], GL_QUERY_RESULT, &nanoseconds);
            watch->seconds[n] = fmin(watch->seconds[n], 1e-9 * nanoseconds);
        }
    program_observe(self, NULL, NULL);
    glDeleteQueries(PROGRAM_DISPATCH_COUNT, watch->queries);
    return has_run;
}
