/* The tables of one pipeline, and the runtime that replays them. The header has the interface. */

#define EGL_NO_X11
#include "@NAME@.h"

#include <EGL/egl.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A command is one of these words, and then as many arguments as its last digit says. */
enum {
    GB_END = 0x00,
    GB_USE = 0x11,      /* shader */
    GB_UNIFORM = 0x23,  /* uniform, elements, offset in `host` */
    GB_BIND = 0x35,     /* target, binding, buffer, offset, size */
    GB_SAMPLE = 0x43,   /* unit, texture, sampler */
    GB_IMAGE = 0x54,    /* unit, texture, level, whether it is layered */
    GB_TEXELS = 0x64,   /* texture, buffer, offset, size: a buffer texture shows this range */
    GB_DEPTHS = 0x78,   /* texture, target, level, width, height, depth, buffer, offset */
    GB_DISPATCH = 0x81, /* dispatch */
    GB_INDIRECT = 0x93, /* dispatch, buffer, offset */
    GB_BARRIER = 0xa1,  /* bits */
    GB_FLUSH = 0xb0,
    GB_COPY = 0xc5,           /* buffer and offset to read, buffer and offset to write, size */
    GB_CHECK = 0xd1,          /* how many guards have been copied to the status buffer */
    GB_UNLESS_TEXTURE = 0xe2, /* port, and the words to skip if the app gave it a texture */
    GB_SAMPLER_STATE = 0xf3   /* sampler, parameter, value */
};

/* In the control buffer and in the status buffer, which the host maps, these words come first. */
enum { GB_FINISHED_GROUPS, GB_CUT_LOOPS, GB_STAMP, GB_ZEROS_AT = 4, GB_HEADER_WORDS = 8 };
enum { GB_STAMP_COUNT = 64 }; /* in the control buffer, the numbers from 1 up to this follow */

enum { GB_UNDEFINED = -2, GB_ZEROS = -1 };
typedef struct {
    size_t size;
    long long contents; /* their offset in the data, or one of the above */
    GLenum usage;
} gb_buffer_row;

typedef struct {
    GLenum target, format;
    int levels, size[3];
} gb_texture_row;

typedef struct {
    const char *name;
    int version;       /* of GLSL ES */
    size_t text, size; /* in the data, without the line of the version */
    int counter;       /* a free binding for atomic counters, or -1 if it cannot have one */
    int may_loop_long;
} gb_shader_row;

typedef struct {
    int shader;
    const char *name;
    GLenum scalar;
    int columns, rows; /* a vector is one column */
} gb_uniform_row;

typedef struct {
    const char *name;
    GLenum parameter;
    int index; /* -1 for a limit that has one value */
    long long least;
} gb_limit_row;

/* Integers in the status buffer, which have to lie from `start` up to `stop`. */
typedef struct {
    size_t offset;
    int count, size, is_signed;
    long long start, stop;
    int first_fault, fault_count; /* one for each, or one for all */
} gb_guard_row;

typedef struct {
    const char *subject, *message;
} gb_fault_row;

/* The group counts of an indirect dispatch, in the status buffer. */
typedef struct {
    size_t offset;
    int shader, dispatch;
} gb_indirect_row;

/* One place in `host` that holds a number. */
enum { GB_AS_FLOAT, GB_AS_WIDENED_HALF, GB_AS_HALF, GB_AS_INTEGER, GB_AS_BOOL };
typedef struct {
    int port, encoding, size;
    size_t offset;
} gb_patch_row;

/* The plan is right only for numbers whose comparison with `value` has one of the `outcomes`. */
enum { GB_LESS = 1, GB_EQUAL = 2, GB_GREATER = 4, GB_UNORDERED = 8, GB_WHOLE = 16, GB_SAME = 32 };
typedef struct {
    int port, outcomes;
    double value;
    const char *text;
} gb_condition_row;

/* The first rows of the buffers and the textures belong to the ports. Each table ends with a row
 * that is not counted, since C has no empty arrays. */
/* GENERATED */

enum { GB_NOWHERE, GB_IN_MEMORY, GB_IN_BUFFER, GB_IN_TEXTURE };
typedef struct {
    int place;
    const void *input;
    void *output;
    GLuint own_buffer, own_texture, upload, download;
} gb_port_state;

typedef void(GL_APIENTRY *gb_texture_range_call)(GLenum, GLenum, GLuint, GLintptr, GLsizeiptr);
typedef GLenum(GL_APIENTRY *gb_reset_status_call)(void);

struct program_t {
    program_status failure; /* a permanent failure */
    char error[1024];
    EGLContext context;

    char defines[160]; /* macros that describe this driver to the shaders */
    int counts_groups, tests_loops, has_external_textures, counter_bindings, compiled_count;
    gb_texture_range_call texture_range;
    gb_reset_status_call reset_status;

    GLuint programs[GB_SHADER_COUNT + 1], samplers[GB_SAMPLER_COUNT + 1];
    GLint locations[GB_UNIFORM_COUNT + 1];
    GLuint buffers[GB_BUFFER_COUNT + 1], textures[GB_TEXTURE_COUNT + 1];
    size_t offsets[GB_BUFFER_COUNT + 1]; /* within an app's buffer */
    gb_port_state ports[PROGRAM_PORT_COUNT + 1];

    /* The uniform blocks that hold numbers, and then the values of uniforms outside blocks. */
    GLuint host[GB_HOST_BYTES / 4 + 1];
    int has_new_numbers;

    int is_running, dispatched;
    const gb_guard_row *guard;       /* the first of this run that has not been checked */
    const gb_indirect_row *indirect; /* and the first that has not been counted */
    uint32_t expected_groups, stamp;
    program_observer observer;
    void *user;
};

const program_port *program_port_at(int port)
{
    return port >= 0 && port < PROGRAM_PORT_COUNT ? &gb_ports[port] : NULL;
}

const program_dispatch *program_dispatch_at(int dispatch)
{
    return dispatch >= 0 && dispatch < PROGRAM_DISPATCH_COUNT ? &gb_dispatches[dispatch] : NULL;
}

const char *program_error(const program_t *self)
{
    return self ? self->error : "there is no memory for the object";
}

#ifdef __GNUC__
__attribute__((format(printf, 3, 4)))
#endif
static program_status gb_fail(program_t *self, program_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->error, sizeof self->error, format, arguments);
    va_end(arguments);
    if (status >= PROGRAM_BAD_DATA) self->failure = status;
    return status;
}

/* In another context, the object's GL names would stand for the app's own buffers and textures. */
static program_status gb_enter(program_t *self)
{
    if (!self || self->failure) return self ? self->failure : PROGRAM_OUT_OF_MEMORY;
    if (eglGetCurrentContext() == self->context) return PROGRAM_OK;
    return gb_fail(self, PROGRAM_BAD_ARGUMENT,
                   "the context of program_create is not current on this thread");
}

/* The first of GL's errors. It holds one flag of each kind. */
static GLenum gb_take_error(void)
{
    GLenum first = glGetError();
    for (int n = 0; first && n < 8 && glGetError(); ++n) {}
    return first;
}

static program_status gb_check_errors(program_t *self)
{
    GLenum error = gb_take_error();
    if (error == GL_OUT_OF_MEMORY)
        return gb_fail(self, PROGRAM_OUT_OF_MEMORY, "the device is out of memory");
    if (error) return gb_fail(self, PROGRAM_DEVICE_FAILED, "the driver reported error %#x", error);
    return PROGRAM_OK;
}

/* Fletcher's checksum over 64-bit words, continued from `sums`. */
static void gb_checksum(uint64_t sums[2], const void *bytes, size_t size)
{
    uint64_t first = sums[0], second = sums[1];
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= 8) memcpy(&word, (const char *)bytes + at, 8);
        else memcpy(&word, (const char *)bytes + at, size - at);
        second += first += word;
    }
    sums[0] = first, sums[1] = second;
}
