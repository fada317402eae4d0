/* Creating and deleting the GL objects, and binding the ports. */

static program_status gb_create_buffer(program_t *self, GLuint *buffer, size_t size,
                                       const void *contents, GLenum usage)
{
    glGenBuffers(1, buffer);
    glBindBuffer(GL_COPY_WRITE_BUFFER, *buffer);
    glBufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)size, contents, usage);
    return gb_check_errors(self);
}

static program_status gb_create_texture(program_t *self, GLuint *texture, const gb_texture_row *row)
{
    const int *size = row->size;
    glGenTextures(1, texture);
    glActiveTexture(GL_TEXTURE0);
    glBindTexture(row->target, *texture);
    if (row->target == GB_TEXTURE_BUFFER) return PROGRAM_OK; /* a command gives it a buffer */
    if (row->target == GL_TEXTURE_2D || row->target == GL_TEXTURE_CUBE_MAP)
        glTexStorage2D(row->target, row->levels, row->format, size[0], size[1]);
    else glTexStorage3D(row->target, row->levels, row->format, size[0], size[1], size[2]);
    /* An image has to be complete by its own state, whatever its format. */
    glTexParameteri(row->target, GL_TEXTURE_MIN_FILTER, GL_NEAREST_MIPMAP_NEAREST);
    glTexParameteri(row->target, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    return gb_check_errors(self);
}

static program_status gb_create_resources(program_t *self, const char *data)
{
    for (int n = PROGRAM_PORT_COUNT; n < GB_BUFFER_COUNT && !self->failure; ++n) {
        const gb_buffer_row *row = &gb_buffers[n];
        void *zeros = row->contents == GB_ZEROS ? calloc(row->size, 1) : NULL;
        const void *contents = row->contents < 0 ? (const char *)zeros : data + row->contents;
        if (row->contents == GB_ZEROS && !zeros)
            return gb_fail(self, PROGRAM_OUT_OF_MEMORY, "the host is out of memory");
        gb_create_buffer(self, &self->buffers[n], row->size, contents, row->usage);
        free(zeros);
    }
    for (int n = PROGRAM_PORT_COUNT; n < GB_TEXTURE_COUNT && !self->failure; ++n)
        gb_create_texture(self, &self->textures[n], &gb_textures[n]);
    glGenSamplers(GB_SAMPLER_COUNT, self->samplers);
    memcpy(self->host, data + gb_host_contents, GB_HOST_BYTES);
    return self->failure;
}

/* The data starts with a mark and the identity of its export. */
static program_status gb_check_data(program_t *self, const char *data, size_t size)
{
    const size_t header = 8 + sizeof gb_identity;
    uint64_t sums[2] = {0, 0};
    if (!data || memcmp(data, "GBEXPORT", size < 8 ? size : 8))
        return gb_fail(self, PROGRAM_BAD_DATA, "this is not the .bin file of an export");
    if (size >= header && memcmp(data + 8, gb_identity, sizeof gb_identity))
        return gb_fail(self, PROGRAM_BAD_DATA, "the data is from another export than the code");
    if (size != gb_data_size)
        return gb_fail(self, PROGRAM_BAD_DATA, "the data is %s: it has %zu bytes, and not %zu",
                       size < gb_data_size ? "cut short" : "too long", size, gb_data_size);
    gb_checksum(sums, data + header, size - header);
    if (memcmp(sums, gb_data_sums, sizeof sums))
        return gb_fail(self, PROGRAM_BAD_DATA, "the data is damaged: its checksum is wrong");
    return PROGRAM_OK;
}

program_status program_create(program_t **created, const void *data, size_t size,
                              const program_options *options)
{
    program_t *self = *created = (program_t *)calloc(1, sizeof(program_t));
    if (!self) return PROGRAM_OUT_OF_MEMORY;
    self->context = eglGetCurrentContext();
    self->counts_groups = options && options->counts_groups;
    for (int n = 0; n < PROGRAM_PORT_COUNT && options && options->has_external_textures; ++n)
        self->has_external_textures |= gb_ports[n].is_external;
    if (gb_check_data(self, (const char *)data, size) || gb_check_needs(self)) return self->failure;
    gb_recognize_driver(self);
    gb_take_error(); /* clear the app's own errors */
    if (options) gb_load_binaries(self, (const char *)options->binaries, options->binaries_size);
    if (gb_create_shaders(self, (const char *)data) ||
        gb_create_resources(self, (const char *)data))
        return self->failure;
    gb_execute(self, gb_setup_commands);
    return gb_check_errors(self);
}

static void gb_delete_resources(program_t *self)
{
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) {
        const gb_port_state *port = &self->ports[n];
        GLuint staging[] = {port->upload, port->download};
        self->buffers[n] = port->own_buffer, self->textures[n] = port->own_texture;
        if (staging[0] || staging[1]) glDeleteBuffers(2, staging);
    }
    for (int n = 0; n < GB_SHADER_COUNT; ++n) glDeleteProgram(self->programs[n]);
    glUseProgram(0);
    glDeleteBuffers(GB_BUFFER_COUNT, self->buffers);
    glDeleteTextures(GB_TEXTURE_COUNT, self->textures);
    glDeleteSamplers(GB_SAMPLER_COUNT, self->samplers);
}

void program_destroy(program_t *self)
{
    /* Without `defines`, program_create failed before it made anything. */
    if (self && *self->defines && eglGetCurrentContext() == self->context)
        gb_delete_resources(self);
    free(self);
}

static program_status gb_check_port(program_t *self, int port, int place)
{
    const program_port *row = program_port_at(port);
    /* A number stays on the host until the next run, so it needs no context. */
    program_status result = self && place == GB_NOWHERE ? self->failure : gb_enter(self);
    if (result) return result;
    if (!row) return gb_fail(self, PROGRAM_BAD_ARGUMENT, "there is no port %d", port);
    if (row->is_number != (place == GB_NOWHERE))
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s is a %s", row->name,
                       row->is_number ? "number, and no tensor" : "tensor, and no number");
    if (gb_is_external(self, port) && place != GB_IN_TEXTURE)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s takes an external texture", row->name);
    if (self->is_running && self->ports[port].output)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "a run has yet to fill %s; finish it first",
                       row->name);
    if (place != GB_NOWHERE) gb_take_error(); /* clear the app's own errors */
    return PROGRAM_OK;
}

/* A port gets a buffer and a texture of its own only once it needs them. */
static program_status gb_place(program_t *self, int port, int place, GLuint name, size_t offset)
{
    gb_port_state *state = &self->ports[port];
    if (place == GB_IN_MEMORY && !state->own_buffer)
        gb_create_buffer(self, &state->own_buffer, gb_buffers[port].size, NULL, GL_STATIC_DRAW);
    if (place != GB_IN_TEXTURE && gb_textures[port].target && !state->own_texture)
        gb_create_texture(self, &state->own_texture, &gb_textures[port]);
    self->buffers[port] = place == GB_IN_BUFFER ? name : state->own_buffer;
    self->textures[port] = place == GB_IN_TEXTURE ? name : state->own_texture;
    self->offsets[port] = offset;
    state->place = place, state->input = state->output = NULL;
    return self->failure;
}

static program_status gb_set_memory(program_t *self, int port, const void *input, void *output,
                                    size_t size, int is_written)
{
    const program_port *row = program_port_at(port);
    program_status result = gb_check_port(self, port, GB_IN_MEMORY);
    gb_port_state *state;
    if (result || !row) return result;
    if (row->is_written != is_written)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s is %s, so it takes program_set_%s",
                       row->name, is_written ? "only read" : "written",
                       is_written ? "input" : "output");
    if (size != row->bytes || (size && !input))
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s takes %zu bytes, but was given %zu",
                       row->name, row->bytes, input ? size : 0);
    if (!size || gb_place(self, port, GB_IN_MEMORY, 0, 0)) return self->failure;
    state = &self->ports[port];
    if (row->is_read && !state->upload)
        gb_create_buffer(self, &state->upload, size, NULL, GL_STREAM_DRAW);
    if (is_written && !state->download)
        gb_create_buffer(self, &state->download, size, NULL, GL_STREAM_READ);
    state->input = row->is_read ? input : NULL, state->output = output;
    return self->failure;
}

program_status program_set_input(program_t *self, int port, const void *memory, size_t size)
{
    return gb_set_memory(self, port, memory, NULL, size, 0);
}

program_status program_set_output(program_t *self, int port, void *memory, size_t size)
{
    return gb_set_memory(self, port, memory, memory, size, 1);
}

program_status program_set_buffer(program_t *self, int port, GLuint buffer, size_t offset)
{
    const program_port *row = program_port_at(port);
    program_status result = gb_check_port(self, port, GB_IN_BUFFER);
    GLint64 size = 0;
    size_t alignment;
    if (result || !row) return result;
    if (!glIsBuffer(buffer))
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s was given %u, which is no buffer", row->name,
                       buffer);
    alignment = (size_t)gb_integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT);
    if (GB_HAS_TEXELS) alignment = 256; /* the most that a buffer texture may ask for */
    if (alignment && offset % alignment)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "the offset of %s has to be a multiple of %zu",
                       row->name, alignment);
    glBindBuffer(GL_COPY_WRITE_BUFFER, buffer);
    glGetBufferParameteri64v(GL_COPY_WRITE_BUFFER, GL_BUFFER_SIZE, &size);
    if (offset > (size_t)size || (size_t)size - offset < row->buffer_bytes)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT,
                       "%s takes %zu bytes from offset %zu, but the buffer has %lld", row->name,
                       row->buffer_bytes, offset, (long long)size);
    return gb_place(self, port, GB_IN_BUFFER, buffer, offset);
}

/* GL does not tell the size of an external texture. */
static program_status gb_check_texture(program_t *self, const program_port *row, GLuint texture,
                                       int is_external)
{
    const GLenum names[] = {GL_TEXTURE_WIDTH, GL_TEXTURE_HEIGHT, GL_TEXTURE_DEPTH,
                            GL_TEXTURE_INTERNAL_FORMAT};
    GLenum target = is_external ? (GLenum)GB_TEXTURE_EXTERNAL : row->texture_target;
    GLenum face = target == GL_TEXTURE_CUBE_MAP ? (GLenum)GL_TEXTURE_CUBE_MAP_POSITIVE_X : target;
    GLint found[4] = {0, 0, 0, 0}, is_immutable = 0;
    const int *size = row->texture_size;
    int exists = glIsTexture(texture);
    glActiveTexture(GL_TEXTURE0);
    if (exists) glBindTexture(target, texture);
    if (!exists || gb_take_error())
        return gb_fail(self, PROGRAM_BAD_ARGUMENT,
                       "%s was given %u, which is no texture of target %#x", row->name, texture,
                       target);
    if (is_external) return PROGRAM_OK;
    for (int n = 0; n < 4; ++n) glGetTexLevelParameteriv(face, 0, names[n], &found[n]);
    glGetTexParameteriv(target, GL_TEXTURE_IMMUTABLE_FORMAT, &is_immutable);
    if (found[0] != size[0] || found[1] != size[1] || (face == target && found[2] != size[2]))
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s takes a texture of %dx%dx%d, not %dx%dx%d",
                       row->name, size[0], size[1], size[2], found[0], found[1], found[2]);
    if (row->is_image && (!is_immutable || (GLenum)found[3] != row->texture_format))
        return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s takes an immutable texture of format %#x",
                       row->name, row->texture_format);
    return PROGRAM_OK;
}

program_status program_set_texture(program_t *self, int port, GLuint texture)
{
    const program_port *row = program_port_at(port);
    program_status result = gb_check_port(self, port, GB_IN_TEXTURE);
    if (result || !row) return result;
    if (!row->texture_target)
        return gb_fail(self, PROGRAM_BAD_ARGUMENT,
                       "%s cannot be a texture: for that, shaders have to use it only whole, as "
                       "samplers or images of one format, and without mipmaps",
                       row->name);
    result = gb_check_texture(self, row, texture, gb_is_external(self, port));
    return result ? result : gb_place(self, port, GB_IN_TEXTURE, texture, 0);
}

static float gb_round_to_half(double value)
{
    int exponent = 0;
    frexp(value, &exponent);
    exponent = exponent < -13 || exponent > 1024 ? -24 : exponent - 11;
    value = ldexp(nearbyint(ldexp(value, -exponent)), exponent);
    return (float)(fabs(value) > 65504 ? value * HUGE_VAL : value);
}

static uint64_t gb_encode(int encoding, double value)
{
    float narrow = encoding == GB_AS_FLOAT ? (float)value : gb_round_to_half(value);
    uint32_t bits, size;
    if (encoding == GB_AS_INTEGER) return (uint64_t)(long long)value;
    if (encoding == GB_AS_BOOL) return value != 0;
    memcpy(&bits, &narrow, sizeof bits);
    if (encoding != GB_AS_HALF) return bits;
    size = bits & 0x7fffffff;
    size = size >= 0x7f800000   ? (size >> 13 & 0x7fff)
           : size >= 0x38800000 ? (size - 0x38000000) >> 13
                                : (uint32_t)ldexp(fabs(narrow), 24);
    return bits >> 31 << 15 | size;
}

program_status program_set_number(program_t *self, int port, double value)
{
    program_status result = gb_check_port(self, port, GB_NOWHERE);
    if (result) return result;
    for (const gb_condition_row *row = gb_conditions; row->text; ++row) {
        int outcomes = value < row->value    ? GB_LESS
                       : value == row->value ? GB_EQUAL
                       : value > row->value  ? GB_GREATER
                                             : GB_UNORDERED;
        if (value == floor(value)) outcomes |= GB_WHOLE;
        if (!memcmp(&value, &row->value, sizeof value)) outcomes |= GB_SAME;
        if (row->port == port && !(outcomes & row->outcomes))
            return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s is %.17g, but this export takes only %s",
                           gb_ports[port].name, value, row->text);
    }
    for (const gb_patch_row *row = gb_patches; row->size; ++row) {
        uint64_t bits;
        if (row->port != port) continue;
        bits = gb_encode(row->encoding, value);
        self->has_new_numbers |=
            memcmp((char *)self->host + row->offset, &bits, (size_t)row->size) != 0;
        memcpy((char *)self->host + row->offset, &bits, (size_t)row->size);
    }
    return PROGRAM_OK;
}
