/* The command line. */

static const char gb_usage[] =
    "Runs the recorded example, compares the results with Python's, and times the pipeline.\n\n"
    "  --input NAME=FILE   other data, as raw bytes in C order; nothing is compared then\n"
    "  --input NAME=NUMBER for an input that is a number\n"
    "  --output NAME=FILE  save what the first run wrote, as raw bytes\n"
    "  --json              print JSON, which `gles-backend profile` can show\n"
    "  --seconds S         how long each timing takes (1); with 0, nothing is timed\n"
    "  --tolerance T       the relative error that floats may have; with 0, all has to be equal\n"
    "  --binaries FILE     keep the compiled shaders in this file\n"
    "  --data FOLDER       where the .bin and .example files are (beside this program, or here)\n\n"
    "The status is 1 if the results differ or the run fails, and 2 for a wrong call.\n\nPorts:\n";

typedef struct {
    char *bytes;
    size_t size;
} gb_file;

typedef struct {
    const char *inputs[PROGRAM_PORT_COUNT + 1], *outputs[PROGRAM_PORT_COUNT + 1];
    const char *binaries, *folder;
    int has_inputs, is_json;
    double seconds, tolerance;
} gb_options;

/* All allocations are global, so that exiting from anywhere leaks nothing. */
static gb_file gb_data, gb_example, gb_binaries, gb_values[PROGRAM_PORT_COUNT + 1];
static program_t *gb_pipeline;

static char *gb_allocate(size_t size)
{
    char *bytes = (char *)calloc(size + 1, 1);
    if (!bytes) gb_refuse("there is no memory for %zu bytes", size);
    return bytes;
}

/* Reads up to `most` + 1 bytes, so that the caller can detect a longer file. Pipes work too. */
static int gb_read(gb_file *into, const char *path, size_t most)
{
    FILE *file = fopen(path, "rb");
    if (!file) return 0;
    free(into->bytes);
    into->size = fread(into->bytes = gb_allocate(most), 1, most + 1, file);
    if (ferror(file)) gb_refuse("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return 1;
}

/* Refuse before the run, so that a wrong path does not leave only some of the outputs. */
static void gb_require_writable(const char *path)
{
    const char *slash = strrchr(path, '/');
    char folder[4096];
    struct stat found;
    int exists = !stat(path, &found);
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    if (exists && S_ISDIR(found.st_mode)) gb_refuse("cannot write %s: it is a folder", path);
    if (access(exists ? path : folder, W_OK))
        gb_refuse("cannot write %s: %s", path, strerror(errno));
}

static void gb_write(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
        gb_refuse("cannot write %s: %s", path, strerror(errno));
}

static void gb_read_own(gb_file *into, const char *folder, const char *runner, const char *suffix,
                        size_t size)
{
    const char *slash = strrchr(runner, '/');
    char path[4096];
    if (!folder && slash) {
        snprintf(path, sizeof path, "%.*s/%s%s", (int)(slash - runner), runner, gb_name, suffix);
        if (gb_read(into, path, size)) return;
    }
    snprintf(path, sizeof path, "%s/%s%s", folder ? folder : ".", gb_name, suffix);
    if (!gb_read(into, path, size))
        gb_refuse("cannot read %s: %s; --data names its folder", path, strerror(errno));
}

static int gb_parse_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return *text && !*end;
}

static void gb_print_usage(void)
{
    const program_port *port;
    fputs(gb_usage, stdout);
    for (int n = 0; (port = program_port_at(n)) != NULL; ++n) {
        printf("  %s: %s %s", port->name,
               !port->is_written ? "input,"
               : port->is_read   ? "input and output,"
                                 : "output,",
               port->dtype);
        for (int axis = 0; axis < port->rank; ++axis)
            printf("%c%d", axis ? 'x' : ' ', port->shape[axis]);
        if (port->is_number) puts(" number");
        else printf(", %zu bytes\n", port->bytes);
    }
}

/* A name may have an equals sign in it, so the longest that fits is meant. */
static void gb_assign(const char **texts, const char *word, int is_output)
{
    const program_port *port;
    size_t longest = 0;
    int found = -1;
    for (int n = 0; (port = program_port_at(n)) != NULL; ++n) {
        size_t length = strlen(port->name);
        if ((is_output ? port->is_written : port->is_read) && length >= longest &&
            !strncmp(word, port->name, length) && word[length] == '=')
            found = n, longest = length;
    }
    if (found < 0)
        gb_refuse("%s is not NAME=FILE for an %s; --help lists them", word,
                  is_output ? "output" : "input");
    if (texts[found]) gb_refuse("%s was given twice", program_port_at(found)->name);
    word += longest + 1;
    if (!*word) gb_refuse("%s= lacks its value", program_port_at(found)->name);
    if (strlen(word) >= 4 && !strcmp(word + strlen(word) - 4, ".npy"))
        gb_refuse("%s is named like a NumPy file, but the runner takes and gives raw bytes; use "
                  "NumPy's tofile and fromfile",
                  word);
    for (int n = 0; is_output && n < PROGRAM_PORT_COUNT; ++n)
        if (texts[n] && !strcmp(texts[n], word)) gb_refuse("%s is named for two outputs", word);
    if (is_output) gb_require_writable(word);
    texts[found] = word;
}

static void gb_parse(gb_options *options, char **words)
{
    options->seconds = 1, options->tolerance = gb_tolerance;
    for (const char *flag; (flag = *words++) != NULL;) {
        double *number = !strcmp(flag, "--seconds")     ? &options->seconds
                         : !strcmp(flag, "--tolerance") ? &options->tolerance
                                                        : NULL;
        if (!strcmp(flag, "--help") || !strcmp(flag, "-h")) gb_print_usage(), exit(0);
        else if (!strcmp(flag, "--json")) options->is_json = 1;
        else if (!*words) gb_refuse("%s is no option, or lacks its value; see --help", flag);
        else if (!strcmp(flag, "--input"))
            gb_assign(options->inputs, *words++, 0), options->has_inputs = 1;
        else if (!strcmp(flag, "--output")) gb_assign(options->outputs, *words++, 1);
        else if (!strcmp(flag, "--binaries")) options->binaries = *words++;
        else if (!strcmp(flag, "--data")) options->folder = *words++;
        else if (!number) gb_refuse("%s is no option; see --help", flag);
        else if (!gb_parse_number(*words++, number) || !(*number >= 0 && *number <= 3600))
            gb_refuse("%s takes a number from 0 to 3600", flag);
    }
}

/* A number is held as a double. In a file it has 4 or 8 bytes. */
static void gb_read_value(int n, const char *text)
{
    const program_port *port = program_port_at(n);
    gb_file *value = &gb_values[n];
    double number;
    value->bytes = gb_allocate(value->size = port->bytes);
    if (port->is_read) memcpy(value->bytes, gb_example.bytes + gb_examples[n].before, port->bytes);
    if (!text) return;
    if (!port->is_number || !gb_parse_number(text, &number)) {
        if (!gb_read(value, text, port->bytes))
            gb_refuse("cannot read %s%s: %s", text, port->is_number ? ", which is no number" : "",
                      strerror(errno));
        if (value->size != port->bytes && !(port->is_number && value->size == 4))
            gb_refuse("%s takes %zu bytes of %s, but %s has %s", port->name, port->bytes,
                      port->dtype, text, value->size < port->bytes ? "fewer" : "more");
        if (!port->is_number) return;
        gb_field_row field = {n, value->size, 0, 1, *port->dtype, value->size};
        if (field.kind == 'f' && field.size == 8) return;
        number = gb_scalar(&field, value->bytes);
    }
    memcpy(value->bytes, &number, sizeof number);
}

static program_status gb_set_memory(int n)
{
    const program_port *port = program_port_at(n);
    double number;
    if (port->is_written)
        return program_set_output(gb_pipeline, n, gb_values[n].bytes, port->bytes);
    if (!port->is_number) return program_set_input(gb_pipeline, n, gb_values[n].bytes, port->bytes);
    memcpy(&number, gb_values[n].bytes, sizeof number);
    return program_set_number(gb_pipeline, n, number);
}

/* The ports move to buffers, as those of an app whose data stays on the GPU. */
static int gb_time(gb_report *report, double seconds)
{
    GLuint buffers[PROGRAM_PORT_COUNT + 1];
    if (isnan((report->from_host = gb_time_runs(gb_pipeline, seconds, 1)).median)) return 0;
    glGenBuffers(PROGRAM_PORT_COUNT, buffers);
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) {
        const program_port *port = program_port_at(n);
        char *padded;
        if (port->is_number) continue;
        memcpy(padded = gb_allocate(port->buffer_bytes), gb_values[n].bytes, port->bytes);
        glBindBuffer(GL_COPY_WRITE_BUFFER, buffers[n]);
        glBufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)port->buffer_bytes, padded, GL_STATIC_DRAW);
        free(padded);
        program_set_buffer(gb_pipeline, n, buffers[n], 0);
    }
    report->on_device = gb_time_runs(gb_pipeline, seconds, 0);
    report->has_profile =
        !isnan(report->on_device.median) && gb_time_dispatches(gb_pipeline, &report->watch);
    glDeleteBuffers(PROGRAM_PORT_COUNT, buffers);
    return report->has_profile;
}

static void gb_keep_binaries(const char *path)
{
    size_t size = program_save_binaries(gb_pipeline, NULL, 0);
    free(gb_binaries.bytes);
    size = program_save_binaries(gb_pipeline, gb_binaries.bytes = gb_allocate(size), size);
    if (size) gb_write(path, gb_binaries.bytes, size);
    else fputs("warning: this driver gives no program binaries\n", stderr);
}

static int gb_run(const gb_options *options, gb_report *report)
{
    program_options choices = {gb_binaries.bytes, gb_binaries.size, 0, 0};
    double start = gb_now();
    program_status status = program_create(&gb_pipeline, gb_data.bytes, gb_data.size, &choices);
    size_t wrong = 0;
    if (!status) report->create_seconds = gb_now() - start;
    report->compiled_count = program_compiled_count(gb_pipeline);
    for (int n = 0; n < PROGRAM_PORT_COUNT && !status; ++n) status = gb_set_memory(n);
    if (status || (status = program_run(gb_pipeline)) != 0) {
        snprintf(report->error, sizeof report->error, "error: %s", program_error(gb_pipeline));
        return status == PROGRAM_BAD_ARGUMENT ? GB_WRONG_CALL : GB_FAILED;
    }
    report->first_seconds = gb_now() - start;
    report->is_checked = !options->has_inputs;
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) {
        if (report->is_checked)
            report->outputs[n] =
                gb_compare(n, gb_values[n].bytes, gb_example.bytes, options->tolerance);
        wrong += report->outputs[n].wrong;
        if (options->outputs[n])
            gb_write(options->outputs[n], gb_values[n].bytes, gb_values[n].size);
    }
    if (options->binaries && report->compiled_count) gb_keep_binaries(options->binaries);
    if (options->seconds > 0 && !gb_time(report, options->seconds)) {
        /* State such as a position may run out of its range, which is no fault of the device. */
        int has_failed = program_finish(gb_pipeline) >= PROGRAM_BAD_DATA;
        snprintf(report->error, sizeof report->error, "%s: while timing, %s",
                 has_failed ? "error" : "warning", program_error(gb_pipeline));
        if (has_failed) return GB_FAILED;
    }
    report->verdict = !report->is_checked ? "unchecked" : wrong ? "differs" : "agrees";
    return wrong ? GB_FAILED : GB_AGREES;
}

int main(int count, char **words)
{
    static gb_options options;
    static gb_report report;
    FILE *kept;
    int status;
    if (count < 1) return GB_WRONG_CALL;
    gb_parse(&options, words + 1);
    gb_read_own(&gb_data, options.folder, words[0], ".bin", gb_data_size);
    gb_read_own(&gb_example, options.folder, words[0], ".example", gb_example_size);
    if (gb_example.size != gb_example_size ||
        memcmp(gb_example.bytes, gb_identity, sizeof gb_identity))
        gb_refuse("%s.example is cut short, or from another export", gb_name);
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) gb_read_value(n, options.inputs[n]);
    if (options.binaries && (kept = fopen(options.binaries, "rb")) != NULL) {
        long size = fseek(kept, 0, SEEK_END) ? -1 : ftell(kept);
        fclose(kept);
        gb_read(&gb_binaries, options.binaries, size > 0 && size < 1L << 30 ? (size_t)size : 0);
    }

    gb_open_context();
    report.verdict = "failed";
    report.create_seconds = report.first_seconds = NAN;
    report.from_host.median = report.on_device.median = report.on_device.spread = NAN;
    status = gb_run(&options, &report);
    if (options.is_json) gb_print_json(&report);
    else gb_print_text(&report);
    program_destroy(gb_pipeline);
    gb_close_context();
    return status;
}
