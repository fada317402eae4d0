/* A pipeline of compute shaders for OpenGL ES 3.1.
 *
 *     program_t *p;
 *     if (program_create(&p, data, data_size, NULL)           // the bytes of the .bin file
 *         || program_set_input(p, 0, x, sizeof x)
 *         || program_set_output(p, PROGRAM_PORT_output0, y, sizeof y)
 *         || program_run(p))
 *         puts(program_error(p));
 *     program_destroy(p);
 *
 * An object belongs to the context that is current at program_create. On a thread where that is
 * not current, calls that use GL fail and change nothing. program_destroy then frees host memory,
 * and leaves the GL objects to end with their context.
 * Objects share nothing, and a run allocates no memory and no GL object.
 *
 * These are changed, and not restored: the current program; the generic and indexed bindings of
 * storage, uniform and atomic counter buffers; the bindings of GL_COPY_READ_BUFFER,
 * GL_COPY_WRITE_BUFFER and GL_DISPATCH_INDIRECT_BUFFER; and GL's error flags, which are cleared.
 * A pipeline with textures also changes the active texture unit, and the textures and images on
 * the units that its shaders use. It leaves those units with no sampler object. One with depth
 * textures resets GL_PIXEL_UNPACK_BUFFER and the GL_UNPACK_ settings. Nothing else is touched.
 */
#ifndef PROGRAM_HEADER
#define PROGRAM_HEADER

#include <GLES3/gl31.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* GENERATED */

typedef struct program_t program_t;

typedef enum {
    PROGRAM_OK,
    PROGRAM_OUT_OF_RANGE, /* a check such as that of an index failed; the next run may succeed */
    PROGRAM_BAD_ARGUMENT, /* the call changed nothing */
    /* After these, the object can only be destroyed. */
    PROGRAM_BAD_DATA,
    PROGRAM_UNSUPPORTED, /* the driver lacks a limit or an extension, or rejects a shader */
    PROGRAM_OUT_OF_MEMORY,
    PROGRAM_DEVICE_FAILED /* work was lost, or GL reported an error */
} program_status;

typedef struct {
    const char *name, *dtype;
    int is_number, is_read, is_written; /* an argument that the function writes is both */
    int rank, shape[8];
    size_t bytes;        /* in host memory, in C order */
    size_t buffer_bytes; /* that a GL buffer needs, since shaders access whole vectors */
    /* 0 unless a texture can stand in for it. One that is only sampled may have another format. */
    GLenum texture_target, texture_format;
    int texture_size[3];
    int is_image;    /* whether a shader has it as an image */
    int is_external; /* whether the shaders have it as a samplerExternalOES */
} program_port;

typedef struct {
    const char *shader;
    GLuint groups[3], local_size[3]; /* `groups` are 0 if a buffer holds them */
    size_t bytes;                    /* of all its buffers and textures */
} program_dispatch;

/* Zeros are the defaults. */
typedef struct {
    /* From program_save_binaries. If they are stale or damaged, the shaders are compiled. */
    const void *binaries;
    size_t binaries_size;
    /* Whether each port that `is_external` will get a GL_TEXTURE_EXTERNAL_OES, and nothing else. */
    int has_external_textures;
    /* Count finished work groups even where the driver says that it reports lost work. */
    int counts_groups;
} program_options;

/* These give NULL past the last one. */
const program_port *program_port_at(int port);
const program_dispatch *program_dispatch_at(int dispatch);

/* Compile the shaders, and upload the weights and the state. `options` may be NULL. Nothing refers
 * to `data` afterwards. Even after a failure, `*self` has the error text and has to be destroyed.
 */
program_status program_create(program_t **self, const void *data, size_t size,
                              const program_options *options);
void program_destroy(program_t *self);

/* The message of the latest call that failed. */
const char *program_error(const program_t *self);

/* Bind a port for later runs. Every port except a number has to be bound once.
 *
 * Host memory is copied in each run. program_set_output is for all that is written, arguments too.
 * Buffers and textures are used as they are, and no two may overlap if either is written. `offset`
 * is a multiple of GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT. A texture is sampled with the filter
 * and wrap that were recorded. For an image it has to be immutable and complete. */
program_status program_set_input(program_t *self, int port, const void *memory, size_t size);
program_status program_set_output(program_t *self, int port, void *memory, size_t size);
program_status program_set_buffer(program_t *self, int port, GLuint buffer, size_t offset);
program_status program_set_texture(program_t *self, int port, GLuint texture);
/* A number starts at the value that it was recorded with. */
program_status program_set_number(program_t *self, int port, double value);

/* program_start, and then program_finish. */
program_status program_run(program_t *self);

/* Queue a run. As around any dispatch, the app issues the glMemoryBarrier for its own shaders'
 * earlier writes, and for its use of the results before program_finish. This waits only for a range
 * check that precedes a write to the state, and for an unfinished run that has range checks,
 * indirect dispatches or outputs in host memory. It returns their errors. */
program_status program_start(program_t *self);

/* Wait, make sure that all work has run, and fill the outputs that are in host memory. */
program_status program_finish(program_t *self);

/* Gives the size of the program binaries, and copies them if they fit. It is 0 if the driver has
 * none to give. They are worth saving whenever program_compiled_count is not 0. */
size_t program_save_binaries(program_t *self, void *binaries, size_t capacity);
int program_compiled_count(const program_t *self);

/* Have `observer` called just before and after each dispatch, to time it. NULL ends that. */
typedef void (*program_observer)(void *user, int dispatch, int is_after);
void program_observe(program_t *self, program_observer observer, void *user);

#ifdef __cplusplus
}
#endif
#endif
