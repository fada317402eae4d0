/* Checking the driver's limits and extensions, and compiling the shaders for it. */

enum { GB_RESET_STRATEGY = 0x8256, GB_LOSE_CONTEXT_ON_RESET = 0x8252 };

static const char *gb_string(GLenum name)
{
    const char *text = (const char *)glGetString(name);
    return text ? text : "";
}

static GLint gb_integer(GLenum name)
{
    GLint value = 0;
    glGetIntegerv(name, &value);
    return value;
}

static int gb_has_extension(const char *name)
{
    const char *all = gb_string(GL_EXTENSIONS);
    size_t length = strlen(name);
    for (const char *at = all; (at = strstr(at, name)) != NULL; at += length)
        if ((at == all || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return 1;
    return 0;
}

/* The error lists every missing limit and extension at once. */
static program_status gb_check_needs(program_t *self)
{
    const char *version = gb_string(GL_VERSION), *prefix = "OpenGL ES ";
    char lacking[768] = "";
    size_t used;
    if (!*version) return gb_fail(self, PROGRAM_UNSUPPORTED, "no OpenGL ES context is current");
    if (strncmp(version, prefix, strlen(prefix)) ||
        100 * gb_integer(GL_MAJOR_VERSION) + 10 * gb_integer(GL_MINOR_VERSION) < GB_VERSION)
        return gb_fail(self, PROGRAM_UNSUPPORTED, "OpenGL ES 3.%d is needed, but the context is %s",
                       GB_VERSION / 10 % 10, version);
    for (size_t n = 0; n < sizeof gb_extensions / sizeof *gb_extensions; ++n) {
        const char *name = gb_extensions[n];
        if (!name && self->has_external_textures) name = "GL_OES_EGL_image_external_essl3";
        used = strlen(lacking);
        if (name && !gb_has_extension(name))
            snprintf(lacking + used, sizeof lacking - used, "; the extension %s", name);
    }
    for (const gb_limit_row *limit = gb_limits; limit->name; ++limit) {
        GLint64 value = 0;
        GLint part = 0;
        if (limit->index < 0) glGetInteger64v(limit->parameter, &value);
        else glGetIntegeri_v(limit->parameter, (GLuint)limit->index, &part), value = part;
        used = strlen(lacking);
        if (value < limit->least)
            snprintf(lacking + used, sizeof lacking - used, "; %s of %lld, having %lld",
                     limit->name, limit->least, (long long)value);
    }
    if (!*lacking) return PROGRAM_OK;
    return gb_fail(self, PROGRAM_UNSUPPORTED, "%s lacks%s", gb_string(GL_RENDERER), lacking + 1);
}

/* A shader's text has a branch for each driver whose bugs concern it. */
static void gb_recognize_driver(program_t *self)
{
    const char *renderer = gb_string(GL_RENDERER);
    int is_nvidia = !strncmp(gb_string(GL_VENDOR), "NVIDIA", 6);
    int is_llvmpipe = !strncmp(renderer, "llvmpipe", 8);
    const char *get_status = gb_has_extension("GL_KHR_robustness")   ? "glGetGraphicsResetStatusKHR"
                             : gb_has_extension("GL_EXT_robustness") ? "glGetGraphicsResetStatusEXT"
                                                                     : NULL;
    if (get_status && gb_integer(GB_RESET_STRATEGY) == GB_LOSE_CONTEXT_ON_RESET)
        self->reset_status = (gb_reset_status_call)eglGetProcAddress(get_status);
    self->texture_range = (gb_texture_range_call)eglGetProcAddress("glTexBufferRangeEXT");

    /* The kernel ends a job that takes too long, and v3d and Panfrost report no reset for that. */
    if (!is_nvidia && !is_llvmpipe && strncmp(renderer, "softpipe", 8))
        self->counts_groups |=
            !self->reset_status || strstr(renderer, "V3D") || strstr(renderer, "Panfrost");
    self->tests_loops = is_llvmpipe;
    self->counter_bindings = gb_integer(GL_MAX_COMPUTE_ATOMIC_COUNTER_BUFFERS);
    snprintf(self->defines, sizeof self->defines, "#define GB_FOR_%s\n%s",
             is_nvidia                               ? "NVIDIA"
             : is_llvmpipe                           ? "LLVMPIPE"
             : strstr(gb_string(GL_VERSION), "Mesa") ? "MESA"
                                                     : "OTHERS",
             self->has_external_textures ? "#define GB_EXTERNAL_TEXTURES\n" : "");
}

static int gb_has_counter(const program_t *self, int shader)
{
    const gb_shader_row *row = &gb_shaders[shader];
    int is_wanted = self->counts_groups || (self->tests_loops && row->may_loop_long);
    return is_wanted && row->counter >= 0 && row->counter < self->counter_bindings;
}

/* Binaries are a key, a checksum of the rest, and each shader's format, size and bytes. */
typedef struct {
    uint64_t key[2], sums[2];
} gb_binaries_header;

static gb_binaries_header gb_describe_binaries(const program_t *self, const char *all, size_t size)
{
    const GLenum names[] = {GL_VENDOR, GL_RENDERER, GL_VERSION};
    int choices[] = {self->counts_groups, self->has_external_textures};
    gb_binaries_header header = {{gb_identity[0], gb_identity[1]}, {size, 0}};
    gb_checksum(header.key, choices, sizeof choices);
    for (int n = 0; n < 3; ++n)
        gb_checksum(header.key, gb_string(names[n]), strlen(gb_string(names[n])));
    gb_checksum(header.sums, all + sizeof header, size - sizeof header);
    return header;
}

size_t program_save_binaries(program_t *self, void *binaries, size_t capacity)
{
    size_t size = sizeof(gb_binaries_header);
    gb_binaries_header header;
    if (gb_enter(self) || !gb_integer(GL_NUM_PROGRAM_BINARY_FORMATS)) return 0;
    for (int is_copying = 0;; is_copying = 1, size = sizeof header) {
        for (int n = 0; n < GB_SHADER_COUNT; ++n) {
            GLint length = 0;
            GLuint entry[2] = {0, 0};
            glGetProgramiv(self->programs[n], GL_PROGRAM_BINARY_LENGTH, &length);
            if (length <= 0) return 0;
            if (is_copying) {
                if (size + sizeof entry + (size_t)length > capacity) return 0;
                glGetProgramBinary(self->programs[n], length, &length, &entry[0],
                                   (char *)binaries + size + sizeof entry);
                entry[1] = (GLuint)length;
                memcpy((char *)binaries + size, entry, sizeof entry);
            }
            size += sizeof entry + (size_t)length;
        }
        if (!binaries || size > capacity) return size;
        if (is_copying) break;
    }
    header = gb_describe_binaries(self, (const char *)binaries, size);
    memcpy(binaries, &header, sizeof header);
    return size;
}

int program_compiled_count(const program_t *self) { return self ? self->compiled_count : 0; }

static int gb_is_linked(GLuint program)
{
    GLint status = 0;
    glGetProgramiv(program, GL_LINK_STATUS, &status);
    return status;
}

/* Some drivers crash on a binary that is not their own, so they never see one. */
static void gb_load_binaries(program_t *self, const char *binaries, size_t size)
{
    gb_binaries_header header;
    size_t at = sizeof header;
    if (!binaries || size < sizeof header) return;
    header = gb_describe_binaries(self, binaries, size);
    if (memcmp(&header, binaries, sizeof header)) return;
    for (int n = 0; n < GB_SHADER_COUNT && size - at >= 8; ++n) {
        GLuint entry[2], program;
        memcpy(entry, binaries + at, sizeof entry);
        at += sizeof entry;
        if (entry[1] > size - at) break;
        program = glCreateProgram();
        glProgramParameteri(program, GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
        glProgramBinary(program, entry[0], binaries + at, (GLsizei)entry[1]);
        at += entry[1];
        if (gb_is_linked(program)) self->programs[n] = program;
        else glDeleteProgram(program);
    }
    gb_take_error();
}

static void gb_start_compiling(program_t *self, int shader, const char *data)
{
    const gb_shader_row *row = &gb_shaders[shader];
    int has_counter = gb_has_counter(self, shader);
    char top[320];
    const char *parts[] = {top, data + row->text};
    GLint lengths[] = {-1, (GLint)row->size};
    GLuint stage, program;
    if (self->programs[shader]) return;
    snprintf(top, sizeof top, "#version %d es\n%s%s%s", row->version, self->defines,
             has_counter && self->counts_groups ? "#define GB_COUNTS_GROUPS\n" : "",
             has_counter && self->tests_loops && row->may_loop_long ? "#define GB_TESTS_LOOPS\n"
                                                                    : "");
    stage = glCreateShader(GL_COMPUTE_SHADER);
    program = self->programs[shader] = glCreateProgram();
    glShaderSource(stage, 2, parts, lengths);
    glCompileShader(stage);
    glAttachShader(program, stage);
    glDeleteShader(stage); /* it lasts while it is attached */
    glProgramParameteri(program, GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
    glLinkProgram(program);
    ++self->compiled_count;
}

static program_status gb_finish_compiling(program_t *self, int shader)
{
    GLuint program = self->programs[shader], stage = 0;
    GLint is_compiled = 1;
    char log[768] = "";
    glGetAttachedShaders(program, 1, NULL, &stage);
    if (gb_is_linked(program)) {
        if (stage) glDetachShader(program, stage);
        return PROGRAM_OK;
    }
    if (stage) glGetShaderiv(stage, GL_COMPILE_STATUS, &is_compiled);
    if (is_compiled) glGetProgramInfoLog(program, sizeof log, NULL, log);
    else glGetShaderInfoLog(stage, sizeof log, NULL, log);
    return gb_fail(self, PROGRAM_UNSUPPORTED, "the driver rejects %s: %s", gb_shaders[shader].name,
                   log);
}

/* Whether packHalf2x16 rounds to nearest even and keeps subnormals. GLSL promises neither. */
static int gb_converts_halves_exactly(program_t *self, int probe, const char *data)
{
    const char *given = data + gb_probe_words;
    const void *found;
    GLuint buffer;
    int is_exact;
    glGenBuffers(1, &buffer);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer);
    glBufferData(GL_SHADER_STORAGE_BUFFER, GB_PROBE_BYTES, given, GL_STREAM_READ);
    glUseProgram(self->programs[probe]);
    glDispatchCompute(GB_PROBE_BYTES / 8, 1, 1);
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    found = glMapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, GB_PROBE_BYTES, GL_MAP_READ_BIT);
    is_exact = found && !memcmp(found, given + GB_PROBE_BYTES, GB_PROBE_BYTES);
    if (found) glUnmapBuffer(GL_SHADER_STORAGE_BUFFER);
    glDeleteBuffers(1, &buffer);
    return is_exact;
}

/* Start all compiles before waiting for any, since a driver may run them in parallel. */
static program_status gb_create_shaders(program_t *self, const char *data)
{
    if (GB_PROBE_BYTES > 0) {
        gb_start_compiling(self, GB_PROBE, data);
        if (gb_finish_compiling(self, GB_PROBE)) return self->failure;
        if (gb_converts_halves_exactly(self, GB_PROBE, data))
            strcat(self->defines, "#define GB_EXACT_HALVES\n");
    }
    for (int n = 0; n < GB_SHADER_COUNT; ++n) gb_start_compiling(self, n, data);
    for (int n = 0; n < GB_SHADER_COUNT; ++n)
        if (gb_finish_compiling(self, n)) return self->failure;
    for (int n = 0; n < GB_UNIFORM_COUNT; ++n)
        self->locations[n] =
            glGetUniformLocation(self->programs[gb_uniforms[n].shader], gb_uniforms[n].name);
    return PROGRAM_OK;
}
