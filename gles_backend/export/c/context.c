/* The runner: it checks the pipeline against the recorded example, and times it. See --help. */

#define _POSIX_C_SOURCE 200809L
#define EGL_NO_X11
#include "@NAME@.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { GB_AGREES, GB_FAILED, GB_WRONG_CALL };

/* EGL's platforms, and ANGLE's attributes. Not every system's headers name them. */
enum { GB_DEVICE = 0x313F, GB_SURFACELESS = 0x31DD, GB_GBM = 0x31D7, GB_ANGLE = 0x3202 };
enum { GB_ANGLE_TYPE = 0x3203, GB_VULKAN = 0x3450, GB_ANGLE_NATIVE_PLATFORM = 0x348F };
enum { GB_ANGLE_DEVICE_TYPE = 0x3209, GB_HARDWARE = 0x320A, GB_SWIFTSHADER = 0x3487 };

#ifdef __GNUC__
__attribute__((format(printf, 1, 2), noreturn))
#endif
static void gb_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(GB_WRONG_CALL);
}

/* Copies, since a context that is lost gives no strings. */
static char gb_renderer[256], gb_version[256];

static int gb_describe_context(void)
{
    const char *renderer = (const char *)glGetString(GL_RENDERER);
    const char *version = (const char *)glGetString(GL_VERSION);
    snprintf(gb_renderer, sizeof gb_renderer, "%s", renderer ? renderer : "");
    snprintf(gb_version, sizeof gb_version, "%s", version ? version : "");
    return 1;
}

static int gb_is_software(void)
{
    const char *name = gb_renderer;
    return strstr(name, "llvmpipe") || strstr(name, "softpipe") || strstr(name, "SwiftShader");
}

static void gb_close_context(void)
{
    EGLDisplay display = eglGetCurrentDisplay();
    EGLContext context = eglGetCurrentContext();
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display, context);
    eglTerminate(display);
}

/* Asks for reset notifications, under either of EGL's names for them. */
static int gb_open_display(EGLDisplay display)
{
    const EGLint strategies[] = {EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_KHR,
                                 EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT, EGL_NONE};
    const EGLint one_pixel[] = {EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
    EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                       EGL_OPENGL_ES3_BIT_KHR, EGL_NONE};
    EGLint count = 0;
    EGLContext context = EGL_NO_CONTEXT;
    EGLConfig config = NULL;
    EGLSurface surface;
    if (!display || !eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_ES_API)) return 0;
    if (!eglChooseConfig(display, wanted, &config, 1, &count) || !count) {
        wanted[1] = 0; /* GBM has no pbuffers */
        eglChooseConfig(display, wanted, &config, 1, &count);
    }
    for (int n = 0; n < 3 && !context; ++n) {
        const EGLint version[] = {
            EGL_CONTEXT_MAJOR_VERSION_KHR, 3,       EGL_CONTEXT_MINOR_VERSION_KHR, 1, strategies[n],
            EGL_LOSE_CONTEXT_ON_RESET_KHR, EGL_NONE};
        context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
    }
    if (context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        return gb_describe_context();
    surface = context ? eglCreatePbufferSurface(display, config, one_pixel) : EGL_NO_SURFACE;
    if (surface && eglMakeCurrent(display, surface, surface, context)) return gb_describe_context();
    eglTerminate(display);
    return 0;
}

static EGLDisplay gb_display_of(EGLenum platform, void *native, const EGLint *attributes)
{
    PFNEGLGETPLATFORMDISPLAYEXTPROC get =
        (PFNEGLGETPLATFORMDISPLAYEXTPROC)eglGetProcAddress("eglGetPlatformDisplayEXT");
    return get ? get(platform, native, attributes) : EGL_NO_DISPLAY;
}

/* The device of that index, or else the first that is a GPU, or else the first. */
static int gb_open_device(const char *index)
{
    PFNEGLQUERYDEVICESEXTPROC list =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[32];
    EGLint count = 0;
    if (!list || !list(32, devices, &count)) return 0;
    for (int takes_software = 0; takes_software < 2; ++takes_software)
        for (int n = 0; n < count; ++n) {
            char own[16];
            snprintf(own, sizeof own, "%d", n);
            if ((*index && strcmp(index, own)) ||
                !gb_open_display(gb_display_of(GB_DEVICE, devices[n], NULL)))
                continue;
            if (takes_software || *index || n + 1 == count || !gb_is_software()) return 1;
            gb_close_context();
        }
    return 0;
}

static const char *gb_variable(const char *name) { return getenv(name) ? getenv(name) : ""; }

/* The platforms, and the variables that pick one, are those of gles-backend itself. */
static void gb_open_context(void)
{
    const char *const names[] = {"device", "angle", "swiftshader", "surfaceless", "gbm", "default"};
    const EGLenum platforms[] = {0, GB_ANGLE, GB_ANGLE, GB_SURFACELESS, GB_GBM, 0};
    const char *wanted = gb_variable("GLES_BACKEND_PLATFORM"),
               *index = gb_variable("GLES_BACKEND_DEVICE");
    for (int n = 0; n < 6; ++n) {
        const EGLint angle[] = {GB_ANGLE_TYPE,
                                GB_VULKAN,
                                GB_ANGLE_NATIVE_PLATFORM,
                                GB_SURFACELESS,
                                GB_ANGLE_DEVICE_TYPE,
                                n == 1 ? GB_HARDWARE : GB_SWIFTSHADER,
                                EGL_NONE};
        const EGLint *attributes = platforms[n] == GB_ANGLE ? angle : NULL;
#ifdef __ANDROID__
        if (!*wanted && n < 5) continue;
#endif
        if (*wanted && strcmp(wanted, "auto") && strcmp(wanted, names[n])) continue;
        if (n && *index && strcmp(index, "0")) continue;
        if (n == 0   ? gb_open_device(index)
            : n == 5 ? gb_open_display(eglGetDisplay(EGL_DEFAULT_DISPLAY))
                     : gb_open_display(gb_display_of(platforms[n], NULL, attributes)))
            return;
    }
    gb_refuse("EGL gives no OpenGL ES 3.1 context%s",
              *wanted || *index
                  ? " for GLES_BACKEND_PLATFORM and GLES_BACKEND_DEVICE as they are set"
                  : "");
}
