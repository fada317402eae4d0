/* What the runner has found, as text or as JSON. */

typedef struct {
    const char *verdict; /* "agrees", "differs", "unchecked" or "failed" */
    char error[1024];
    int compiled_count, is_checked, has_profile;
    gb_comparison outputs[PROGRAM_PORT_COUNT + 1];
    double create_seconds, first_seconds;
    gb_timing from_host, on_device;
    gb_stopwatch watch;
} gb_report;

static void gb_print_json_text(const char *before, const char *text)
{
    printf("%s\"", before);
    for (; *text; ++text)
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            printf("\\u%04x", (unsigned)*text);
        else putchar(*text);
    putchar('"');
}

static void gb_print_json_number(const char *key, double value)
{
    if (isfinite(value)) printf(", \"%s\": %.9g", key, value);
    else printf(", \"%s\": null", key);
}

static void gb_print_json(const gb_report *report)
{
    const char *separator = "";
    gb_print_json_text("{\"name\": ", gb_name);
    gb_print_json_text(", \"device\": ", gb_renderer);
    gb_print_json_text(", \"version\": ", gb_version);
    gb_print_json_text(", \"verdict\": ", report->verdict);
    gb_print_json_text(", \"error\": ", report->error);
    printf(", \"shaders\": %d, \"compiled\": %d", PROGRAM_SHADER_COUNT, report->compiled_count);
    gb_print_json_number("create_seconds", report->create_seconds);
    gb_print_json_number("first_result_seconds", report->first_seconds);
    gb_print_json_number("run_seconds", report->from_host.median);
    gb_print_json_number("run_on_device_seconds", report->on_device.median);
    gb_print_json_number("run_on_device_spread", report->on_device.spread);
    printf(", \"device_bytes\": %zu,\n \"outputs\": [", gb_device_bytes);
    for (int n = 0; n < PROGRAM_PORT_COUNT && report->is_checked; ++n) {
        if (!program_port_at(n)->is_written) continue;
        printf("%s\n  ", separator), separator = ",";
        gb_print_json_text("{\"name\": ", program_port_at(n)->name);
        printf(", \"values\": %zu, \"wrong\": %zu", report->outputs[n].count,
               report->outputs[n].wrong);
        gb_print_json_number("largest_difference", report->outputs[n].largest);
        putchar('}');
    }
    printf("],\n \"dispatches\": ["), separator = "";
    for (int n = 0; n < PROGRAM_DISPATCH_COUNT && report->has_profile; ++n) {
        const program_dispatch *own = program_dispatch_at(n);
        if (isnan(report->watch.seconds[n])) continue;
        printf("%s\n  ", separator), separator = ",";
        gb_print_json_text("{\"shader\": ", own->shader);
        printf(", \"groups\": [%u, %u, %u], \"local_size\": [%u, %u, %u], \"bytes\": %zu",
               own->groups[0], own->groups[1], own->groups[2], own->local_size[0],
               own->local_size[1], own->local_size[2], own->bytes);
        gb_print_json_number("seconds", report->watch.seconds[n]);
        putchar('}');
    }
    puts("]}");
}

/* Dispatches of one name are added up, and the slowest name comes first. */
static void gb_print_profile(gb_stopwatch *watch)
{
    for (;;) {
        double most = -1;
        int dearest = -1, calls = 0;
        for (int a = 0; a < PROGRAM_DISPATCH_COUNT; ++a) {
            double total = 0;
            int count = 0, b = 0;
            const char *name = program_dispatch_at(a)->shader;
            if (isnan(watch->seconds[a])) continue;
            for (; b < PROGRAM_DISPATCH_COUNT; ++b) {
                if (isnan(watch->seconds[b]) || strcmp(program_dispatch_at(b)->shader, name))
                    continue;
                if (b < a) break;
                total += watch->seconds[b], ++count;
            }
            if (count && total > most) most = total, dearest = a, calls = count;
        }
        if (dearest < 0) return;
        printf("  %10.3f ms  %4d x  %s\n", 1e3 * most, calls, program_dispatch_at(dearest)->shader);
        for (int n = 0; n < PROGRAM_DISPATCH_COUNT; ++n)
            if (!strcmp(program_dispatch_at(n)->shader, program_dispatch_at(dearest)->shader))
                watch->seconds[n] = NAN;
    }
}

static void gb_print_text(gb_report *report)
{
    printf("device: %s, %s\n", gb_renderer, gb_version);
    printf("verdict: %s\n", report->verdict);
    for (int n = 0; n < PROGRAM_PORT_COUNT && report->is_checked; ++n)
        if (program_port_at(n)->is_written)
            printf("  %s: %zu of %zu values are wrong; the largest difference is %.3g\n",
                   program_port_at(n)->name, report->outputs[n].wrong, report->outputs[n].count,
                   report->outputs[n].largest);
    if (!isnan(report->create_seconds))
        printf("shaders: %d linked, of which %d were compiled\ndevice memory: %.2f MB\n",
               PROGRAM_SHADER_COUNT, report->compiled_count, 1e-6 * (double)gb_device_bytes);
    if (!isnan(report->first_seconds))
        printf("first result: %.3f s, of which %.3f s to create\n", report->first_seconds,
               report->create_seconds);
    if (!isnan(report->on_device.median))
        printf("a run: %.3f ms from and to host memory, %.3f ms on the device\n",
               1e3 * report->from_host.median, 1e3 * report->on_device.median);
    if (report->has_profile) gb_print_profile(&report->watch);
    fflush(stdout);
    if (*report->error) fprintf(stderr, "%s\n", report->error);
}
