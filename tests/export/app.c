/* An app around the pipeline of test_library.py. It is C and C++, and prints each result's first
 * values for the test to compare. The linker sends the calls that allocate or dispatch here. */

#define main runner_main /* for its way to a context */
#include "main.c"
#undef main

#include <GLES2/gl2ext.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : gb_refuse("line %d: %s: %s", __LINE__, #condition, app_error(p)))
#define REFUSES(call, status, text) CHECK((call) == (status) && strstr(app_error(p), text))

static int allocations, held, dropped_dispatches;

#ifdef __cplusplus
extern "C" {
#endif
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters
WRAP(void *, calloc, (size_t n, size_t size))
{
    return ++allocations, ++held, __real_calloc(n, size);
}
WRAP(void *, malloc, (size_t size)) { return ++allocations, ++held, __real_malloc(size); }
WRAP(void, free, (void *memory)) { held -= memory != NULL, __real_free(memory); }
WRAP(void, glGenBuffers, (GLsizei n, GLuint *names))
{
    ++allocations, __real_glGenBuffers(n, names);
}
WRAP(void, glGenTextures, (GLsizei n, GLuint *names))
{
    ++allocations, __real_glGenTextures(n, names);
}
WRAP(void, glBufferData, (GLenum target, GLsizeiptr size, const void *data, GLenum usage))
{
    ++allocations, __real_glBufferData(target, size, data, usage);
}
WRAP(void, glDispatchCompute, (GLuint x, GLuint y, GLuint z))
{
    if (dropped_dispatches) --dropped_dispatches;
    else __real_glDispatchCompute(x, y, z);
}
#ifdef __cplusplus
}
#endif

enum { SIDE = 4, FRAME = SIDE * SIDE * 4 };
static unsigned char frame[FRAME], picture[FRAME];
static float x[4] = {1, 2, 3, 4}, total[4];
static int32_t position;
static gb_file data;
static app_t *p;
static int dispatches;

static void count_dispatch(void *user, int dispatch, int is_after)
{
    *(int *)user += is_after && app_dispatch_at(dispatch);
}

static void show(const char *label)
{
    printf("%s", label);
    for (int n = 0; n < 4; ++n) printf(" %g %g", (double)total[n], (double)x[n]);
    for (int n = 0; n < FRAME; ++n) printf(" %d", picture[n]);
    puts("");
    memset(picture, 0, sizeof picture), memset(total, 0, sizeof total);
}

static void create(const app_options *options)
{
    app_destroy(p);
    CHECK(!app_create(&p, data.bytes, data.size, options));
    CHECK(!app_set_output(p, APP_PORT_x, x, sizeof x));
    CHECK(!app_set_input(p, APP_PORT_position, &position, sizeof position));
    CHECK(!app_set_output(p, APP_PORT_output0, picture, sizeof picture));
    CHECK(!app_set_output(p, APP_PORT_output1, total, sizeof total));
    if (options && options->has_external_textures) return;
    REFUSES(app_run(p), APP_BAD_ARGUMENT, "frame has not been given");
    CHECK(!app_set_input(p, APP_PORT_frame, frame, sizeof frame));
}

static GLuint new_texture(GLenum format, int width, const void *texels)
{
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(GL_TEXTURE_2D, name);
    glTexStorage2D(GL_TEXTURE_2D, 1, format, width, SIDE);
    if (texels)
        glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    return name;
}

static void refuse_bad_data(void)
{
    const size_t sizes[] = {0, 5, 20, 24, data.size - 1};
    for (int n = 0; n < 5; ++n) {
        char *exact = (char *)memcpy(malloc(sizes[n] + !sizes[n]), data.bytes, sizes[n]);
        REFUSES(app_create(&p, exact, sizes[n], NULL), APP_BAD_DATA, "cut short");
        CHECK(app_run(p) == APP_BAD_DATA && app_set_number(p, APP_PORT_gain, 1) == APP_BAD_DATA);
        app_destroy(p), free(exact);
    }
    const size_t places[] = {0, 9, data.size / 2};
    const char *const texts[] = {"not the .bin", "another export", "damaged"};
    for (int n = 0; n < 3; ++n) {
        data.bytes[places[n]] ^= 1;
        REFUSES(app_create(&p, data.bytes, data.size, NULL), APP_BAD_DATA, texts[n]);
        data.bytes[places[n]] ^= 1;
        app_destroy(p);
    }
    REFUSES(app_create(&p, data.bytes, data.size, NULL), APP_UNSUPPORTED, "no OpenGL ES context");
    app_destroy(p), p = NULL;
}

static void use_host_memory(void)
{
    app_t *other = NULL;
    create(NULL);
    CHECK(!app_create(&other, data.bytes, data.size, NULL));
    glEnable(0x1234); /* an error of the app's own */
    allocations = 0;
    CHECK(!app_run(p)), show("first");
    CHECK(!app_set_number(p, APP_PORT_gain, -0.5) && !app_run(p)), show("second");
    position = 4;
    REFUSES(app_run(p), APP_OUT_OF_RANGE, "index 4 is out of range"), show("refused");
    position = 3;
    CHECK(!app_start(p) && !app_start(p));
    REFUSES(app_set_output(p, APP_PORT_x, x, sizeof x), APP_BAD_ARGUMENT, "finish it first");
    CHECK(!app_finish(p) && !allocations), show("twice");
    REFUSES(app_set_input(p, APP_PORT_frame, frame, 3), APP_BAD_ARGUMENT, "takes 64 bytes");
    REFUSES(app_set_input(p, APP_PORT_x, x, sizeof x), APP_BAD_ARGUMENT, "app_set_output");
    REFUSES(app_set_input(p, -1, x, sizeof x), APP_BAD_ARGUMENT, "no port -1");
    REFUSES(app_set_number(p, APP_PORT_x, 1), APP_BAD_ARGUMENT, "no number");
    app_destroy(p), p = other; /* whose state is still the first */
    CHECK(!app_set_input(p, APP_PORT_frame, frame, sizeof frame));
    CHECK(!app_set_input(p, APP_PORT_position, &position, sizeof position));
    CHECK(!app_set_output(p, APP_PORT_x, x, sizeof x));
    CHECK(!app_set_output(p, APP_PORT_output0, picture, sizeof picture));
    CHECK(!app_set_output(p, APP_PORT_output1, total, sizeof total));
    app_observe(p, count_dispatch, &dispatches);
    CHECK(!app_run(p) && dispatches == APP_DISPATCH_COUNT), show("other");
}

static void use_buffers_and_textures(void)
{
    GLuint buffer, framebuffer, source = new_texture(GL_RGBA8, SIDE, frame);
    GLuint target = new_texture(GL_RGBA8, SIDE, NULL);
    GLuint wrong[] = {new_texture(GL_RGBA8, 2, NULL), new_texture(GL_RGBA16F, SIDE, NULL)};
    GLint sampler = 1;
    const char *mapped;
    create(NULL);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, 512 + sizeof total, NULL, GL_DYNAMIC_READ);
    glBufferSubData(GL_ARRAY_BUFFER, 256, sizeof x, x);
    REFUSES(app_set_buffer(p, APP_PORT_x, buffer, 1), APP_BAD_ARGUMENT, "a multiple of");
    REFUSES(app_set_buffer(p, APP_PORT_frame, buffer, 512), APP_BAD_ARGUMENT, "the buffer has 528");
    REFUSES(app_set_buffer(p, APP_PORT_x, 9999, 0), APP_BAD_ARGUMENT, "no buffer");
    REFUSES(app_set_texture(p, APP_PORT_x, source), APP_BAD_ARGUMENT, "cannot be a texture");
    REFUSES(app_set_texture(p, APP_PORT_frame, wrong[0]), APP_BAD_ARGUMENT, "4x4x1, not 2x4x1");
    REFUSES(app_set_texture(p, APP_PORT_output0, wrong[1]), APP_BAD_ARGUMENT, "of format 0x8058");
    CHECK(!app_set_buffer(p, APP_PORT_x, buffer, 256) &&
          !app_set_buffer(p, APP_PORT_output1, buffer, 256));
    REFUSES(app_run(p), APP_BAD_ARGUMENT, "overlaps");
    CHECK(!app_set_buffer(p, APP_PORT_output1, buffer, 512));
    CHECK(!app_set_texture(p, APP_PORT_frame, source) &&
          !app_set_texture(p, APP_PORT_output0, target));
    app_observe(p, count_dispatch, &dispatches), dispatches = allocations = 0;
    CHECK(!app_run(p) && !allocations && dispatches == APP_DISPATCH_COUNT - 3); /* no copies */

    glActiveTexture(GL_TEXTURE0), glGetIntegerv(GL_SAMPLER_BINDING, &sampler);
    CHECK(!sampler && !glGetError());
    mapped = (const char *)glMapBufferRange(GL_ARRAY_BUFFER, 0, 528, GL_MAP_READ_BIT);
    memcpy(x, mapped + 256, sizeof x), memcpy(total, mapped + 512, sizeof total);
    glUnmapBuffer(GL_ARRAY_BUFFER);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, target, 0);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, picture);
    show("shared");
    app_destroy(p), p = NULL;
    CHECK(glIsBuffer(buffer) && glIsTexture(source) && glIsTexture(target));
    glDeleteFramebuffers(1, &framebuffer), glDeleteBuffers(1, &buffer);
    glDeleteTextures(1, &source), glDeleteTextures(1, &target), glDeleteTextures(2, wrong);
}

/* An EGLImage of an ordinary texture stands in for a camera's. */
static void use_external_texture(void)
{
    const EGLint kept[] = {EGL_IMAGE_PRESERVED_KHR, EGL_TRUE, EGL_NONE};
    app_options options = {NULL, 0, 1, 0};
    GLuint source = new_texture(GL_RGBA8, SIDE, frame), external;
    EGLImageKHR image = ((PFNEGLCREATEIMAGEKHRPROC)eglGetProcAddress("eglCreateImageKHR"))(
        eglGetCurrentDisplay(), eglGetCurrentContext(), EGL_GL_TEXTURE_2D_KHR,
        (EGLClientBuffer)(uintptr_t)source, kept);
    CHECK(image != EGL_NO_IMAGE_KHR);
    glGenTextures(1, &external);
    glBindTexture(GL_TEXTURE_EXTERNAL_OES, external);
    ((PFNGLEGLIMAGETARGETTEXTURE2DOESPROC)eglGetProcAddress("glEGLImageTargetTexture2DOES"))(
        GL_TEXTURE_EXTERNAL_OES, image);
    create(&options);
    REFUSES(app_set_input(p, APP_PORT_frame, frame, sizeof frame), APP_BAD_ARGUMENT, "external");
    REFUSES(app_set_texture(p, APP_PORT_frame, source), APP_BAD_ARGUMENT, "no texture of target");
    CHECK(!app_set_texture(p, APP_PORT_frame, external) && !app_run(p)), show("external");
    glDeleteTextures(1, &source), glDeleteTextures(1, &external);
}

/* As when Android calls on another thread, or gives a paused app a new context. */
static void use_another_context(void)
{
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION_KHR, 3, EGL_NONE};
    EGLDisplay display = eglGetCurrentDisplay();
    EGLSurface surface = eglGetCurrentSurface(EGL_DRAW);
    EGLContext own = eglGetCurrentContext(), contexts[2];
    EGLint wanted[] = {EGL_CONFIG_ID, 0, EGL_NONE}, count;
    EGLConfig config;
    GLuint buffer;
    app_t *lost;
    eglQueryContext(display, own, EGL_CONFIG_ID, &wanted[1]);
    CHECK(eglChooseConfig(display, wanted, &config, 1, &count) && count);
    create(NULL);
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    REFUSES(app_run(p), APP_BAD_ARGUMENT, "not current on this thread");
    CHECK(!app_set_number(p, APP_PORT_gain, 3));
    for (int n = 0; n < 2; ++n) {
        contexts[n] = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
        CHECK(eglMakeCurrent(display, surface, surface, contexts[n]));
        if (!n) CHECK(!app_create(&lost, data.bytes, data.size, NULL));
    }
    glGenBuffers(1, &buffer), glBindBuffer(GL_ARRAY_BUFFER, buffer);
    REFUSES(app_run(p), APP_BAD_ARGUMENT, "not current");
    REFUSES(app_finish(p), APP_BAD_ARGUMENT, "not current");
    REFUSES(app_set_buffer(p, APP_PORT_x, buffer, 0), APP_BAD_ARGUMENT, "not current");
    app_destroy(lost);
    CHECK(glIsBuffer(buffer) && !app_save_binaries(p, NULL, 0));
    eglMakeCurrent(display, surface, surface, own);
    for (int n = 0; n < 2; ++n) eglDestroyContext(display, contexts[n]);
    CHECK(!app_run(p)), show("returned");
}

static void lose_work(void)
{
    app_options options = {NULL, 0, 0, 1};
    create(&options);
    CHECK(!app_run(p)), show("counted");
    dropped_dispatches = 1;
    REFUSES(app_run(p), APP_DEVICE_FAILED, "did not run all shaders");
    CHECK(app_run(p) == APP_DEVICE_FAILED);
}

int main(void)
{
    for (int n = 0; n < FRAME; ++n) frame[n] = (unsigned char)(3 * n + 1);
    gb_read_own(&data, ".", "", ".bin", gb_data_size);
    refuse_bad_data();
    gb_open_context();
    use_host_memory();
    use_buffers_and_textures();
    use_external_texture();
    lose_work();
    use_another_context();
    app_destroy(p), p = NULL, free(data.bytes);
    for (GLuint name = 1; name < 256; ++name)
        CHECK(!glIsBuffer(name) && !glIsTexture(name) && !glIsSampler(name) && !glIsProgram(name) &&
              !glIsShader(name));
    CHECK(!held);
    gb_close_context();
    return 0;
}
