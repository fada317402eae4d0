/* Replaying the commands, and making sure that they have run.
 *
 * A buffer that shaders use is never mapped or written from the host: NVIDIA's driver would move it
 * to host memory for good, or let the write overtake a dispatch. Staging buffers are copied. */

enum { GB_TEXTURE_BUFFER = 0x8C2A, GB_TEXTURE_EXTERNAL = 0x8D65 };

static void gb_copy(GLuint source, size_t start, GLuint target, size_t offset, size_t size)
{
    glBindBuffer(GL_COPY_READ_BUFFER, source);
    glBindBuffer(GL_COPY_WRITE_BUFFER, target);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, (GLintptr)start,
                        (GLintptr)offset, (GLsizeiptr)size);
}

static void *gb_map(GLuint buffer, size_t size, GLbitfield access)
{
    glBindBuffer(GL_COPY_WRITE_BUFFER, buffer);
    return glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, (GLsizeiptr)size, access);
}

static program_status gb_lose_context(program_t *self)
{
    if (gb_check_errors(self) == PROGRAM_OUT_OF_MEMORY) return self->failure;
    return gb_fail(self, PROGRAM_DEVICE_FAILED, "the GPU's work was lost, with its context");
}

static program_status gb_upload(program_t *self, GLuint staging, GLuint target, const void *from,
                                size_t size)
{
    void *mapped = gb_map(staging, size, GL_MAP_WRITE_BIT | GL_MAP_INVALIDATE_BUFFER_BIT);
    if (mapped) memcpy(mapped, from, size);
    if (!mapped || !glUnmapBuffer(GL_COPY_WRITE_BUFFER)) return gb_lose_context(self);
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    gb_copy(staging, 0, target, 0, size);
    return PROGRAM_OK;
}

static program_status gb_check_guard(program_t *self, const gb_guard_row *guard, const char *status)
{
    for (int n = 0; n < guard->count; ++n) {
        const gb_fault_row *fault =
            &gb_faults[guard->first_fault + (n < guard->fault_count ? n : 0)];
        uint64_t bits = 0, sign = (uint64_t)guard->is_signed << (8 * guard->size - 1);
        long long value;
        memcpy(&bits, status + guard->offset + (size_t)(n * guard->size), (size_t)guard->size);
        value = (long long)((bits ^ sign) - sign);
        if (value >= guard->start && value < guard->stop) continue;
        if (!*fault->subject) return gb_fail(self, PROGRAM_OUT_OF_RANGE, "%s", fault->message);
        return gb_fail(self, PROGRAM_OUT_OF_RANGE, "%s %lld %s", fault->subject, value,
                       fault->message);
    }
    return PROGRAM_OK;
}

static program_status gb_check_status(program_t *self, const char *status, int guards)
{
    uint32_t words[GB_HEADER_WORDS], groups[3];
    for (; self->indirect->offset && self->indirect->dispatch < self->dispatched;
         ++self->indirect) {
        memcpy(groups, status + self->indirect->offset, sizeof groups);
        if (self->counts_groups && gb_has_counter(self, self->indirect->shader))
            self->expected_groups += groups[0] * groups[1] * groups[2];
    }
    memcpy(words, status, sizeof words);
    if (words[GB_STAMP] != self->stamp + 1)
        return gb_fail(self, PROGRAM_DEVICE_FAILED, "the GPU's work was lost, with its context");
    if (words[GB_FINISHED_GROUPS] != self->expected_groups)
        return gb_fail(
            self, PROGRAM_DEVICE_FAILED,
            "the GPU's work was lost: it did not run all shaders to their end. The kernel "
            "ends a dispatch that takes too long, and dmesg then shows a timeout");
    if (words[GB_CUT_LOOPS])
        return gb_fail(
            self, PROGRAM_DEVICE_FAILED,
            "a loop was cut short: this llvmpipe stops after 65535 iterations of all the "
            "loops of an invocation");
    while (self->guard->offset && self->guard - gb_guards < guards)
        if (gb_check_guard(self, self->guard++, status)) return PROGRAM_OUT_OF_RANGE;
    return PROGRAM_OK;
}

/* Wait, and check the first `guards`. Many drivers do not report a lost context, so a stamp is
 * copied after all else. */
static program_status gb_wait(program_t *self, int guards)
{
    GLuint control = self->buffers[GB_CONTROL], status = self->buffers[GB_STATUS];
    const char *mapped;
    program_status result;
    self->stamp = (self->stamp + 1) % GB_STAMP_COUNT;
    gb_copy(control, 0, status, 0, 4 * GB_STAMP);
    gb_copy(control, 4 * (GB_HEADER_WORDS + self->stamp), status, 4 * GB_STAMP, 4);
    mapped = (const char *)gb_map(status, gb_buffers[GB_STATUS].size, GL_MAP_READ_BIT);
    if (!mapped) return gb_lose_context(self);
    result = gb_check_status(self, mapped, guards);
    if (!glUnmapBuffer(GL_COPY_WRITE_BUFFER)) return gb_lose_context(self);
    if (self->reset_status && self->reset_status())
        return gb_fail(self, PROGRAM_DEVICE_FAILED, "the GPU was reset, and its work was lost");
    return gb_check_errors(self) ? self->failure : result;
}

/* After a failed range check, written arguments are downloaded as they are, and results are not. */
static program_status gb_end_run(program_t *self, int guards, int has_failed)
{
    program_status result;
    self->is_running = 0;
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n)
        if (self->ports[n].output)
            gb_copy(self->buffers[n], 0, self->ports[n].download, 0, gb_ports[n].bytes);
    result = gb_wait(self, guards);
    for (int n = 0; n < PROGRAM_PORT_COUNT && !self->failure; ++n) {
        const void *mapped;
        if (!self->ports[n].output || ((result || has_failed) && !gb_ports[n].is_read)) continue;
        mapped = gb_map(self->ports[n].download, gb_ports[n].bytes, GL_MAP_READ_BIT);
        if (mapped) memcpy(self->ports[n].output, mapped, gb_ports[n].bytes);
        if (!mapped || !glUnmapBuffer(GL_COPY_WRITE_BUFFER)) result = gb_lose_context(self);
    }
    return result;
}

static void gb_set_uniform(GLint at, const gb_uniform_row *row, GLsizei count, const void *words)
{
    typedef void(GL_APIENTRY * of_floats)(GLint, GLsizei, const GLfloat *);
    typedef void(GL_APIENTRY * of_ints)(GLint, GLsizei, const GLint *);
    typedef void(GL_APIENTRY * of_uints)(GLint, GLsizei, const GLuint *);
    typedef void(GL_APIENTRY * of_matrices)(GLint, GLsizei, GLboolean, const GLfloat *);
    static const of_floats floats[] = {glUniform1fv, glUniform2fv, glUniform3fv, glUniform4fv};
    static const of_ints ints[] = {glUniform1iv, glUniform2iv, glUniform3iv, glUniform4iv};
    static const of_uints uints[] = {glUniform1uiv, glUniform2uiv, glUniform3uiv, glUniform4uiv};
    static const of_matrices matrices[3][3] = {
        {glUniformMatrix2fv, glUniformMatrix2x3fv, glUniformMatrix2x4fv},
        {glUniformMatrix3x2fv, glUniformMatrix3fv, glUniformMatrix3x4fv},
        {glUniformMatrix4x2fv, glUniformMatrix4x3fv, glUniformMatrix4fv},
    };
    if (row->columns > 1)
        matrices[row->columns - 2][row->rows - 2](at, count, GL_FALSE, (const GLfloat *)words);
    else if (row->scalar == GL_FLOAT) floats[row->rows - 1](at, count, (const GLfloat *)words);
    else if (row->scalar == GL_INT) ints[row->rows - 1](at, count, (const GLint *)words);
    else uints[row->rows - 1](at, count, (const GLuint *)words);
}

static int gb_is_external(const program_t *self, int port)
{
    return port < PROGRAM_PORT_COUNT && self->has_external_textures && gb_ports[port].is_external;
}

/* No shader can write a depth texture, so GL unpacks a buffer into it. */
static void gb_load_depths(program_t *self, const GLuint *a)
{
    const GLenum settings[] = {GL_UNPACK_ROW_LENGTH, GL_UNPACK_IMAGE_HEIGHT, GL_UNPACK_SKIP_PIXELS,
                               GL_UNPACK_SKIP_ROWS, GL_UNPACK_SKIP_IMAGES};
    const void *start = (const void *)(uintptr_t)(self->offsets[a[6]] + a[7]);
    GLint level = (GLint)a[2], width = (GLint)a[3], height = (GLint)a[4], depth = (GLint)a[5];
    for (int n = 0; n < 5; ++n) glPixelStorei(settings[n], 0);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 4);
    glBindTexture(gb_textures[a[0]].target, self->textures[a[0]]);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, self->buffers[a[6]]);
    if (depth)
        glTexSubImage3D(a[1], level, 0, 0, 0, width, height, depth, GL_DEPTH_COMPONENT, GL_FLOAT,
                        start);
    else glTexSubImage2D(a[1], level, 0, 0, width, height, GL_DEPTH_COMPONENT, GL_FLOAT, start);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
}

static void gb_dispatch(program_t *self, int shader, const GLuint *a, int is_indirect)
{
    const GLuint *groups = gb_dispatches[a[0]].groups;
    if (gb_has_counter(self, shader)) {
        glBindBufferRange(GL_ATOMIC_COUNTER_BUFFER, (GLuint)gb_shaders[shader].counter,
                          self->buffers[GB_CONTROL], 0, 4 * GB_STAMP);
        if (self->counts_groups) self->expected_groups += groups[0] * groups[1] * groups[2];
    }
    self->dispatched = (int)a[0] + 1;
    if (self->observer) self->observer(self->user, (int)a[0], 0);
    if (is_indirect) {
        glBindBuffer(GL_DISPATCH_INDIRECT_BUFFER, self->buffers[a[1]]);
        glDispatchComputeIndirect((GLintptr)(self->offsets[a[1]] + a[2]));
    } else {
        glDispatchCompute(groups[0], groups[1], groups[2]);
    }
    if (self->observer) self->observer(self->user, (int)a[0], 1);
}

static program_status gb_execute(program_t *self, const GLuint *command)
{
    const GLuint *buffers = self->buffers, *textures = self->textures;
    const size_t *offsets = self->offsets;
    program_status result = PROGRAM_OK;
    int shader = 0;
    while (*command != GB_END && !result) {
        const GLuint kind = *command, *a = command + 1;
        command = a + kind % 16;
        switch (kind) {
        case GB_USE: glUseProgram(self->programs[shader = (int)a[0]]); break;
        case GB_UNIFORM:
            gb_set_uniform(self->locations[a[0]], &gb_uniforms[a[0]], (GLsizei)a[1],
                           &self->host[a[2] / 4]);
            break;
        case GB_BIND:
            glBindBufferRange(a[0], a[1], buffers[a[2]], (GLintptr)(offsets[a[2]] + a[3]), a[4]);
            break;
        case GB_SAMPLE:
            glActiveTexture(GL_TEXTURE0 + a[0]);
            glBindTexture(gb_is_external(self, (int)a[1]) ? (GLenum)GB_TEXTURE_EXTERNAL
                                                          : gb_textures[a[1]].target,
                          textures[a[1]]);
            glBindSampler(a[0], self->samplers[a[2]]);
            break;
        case GB_IMAGE:
            glBindImageTexture(a[0], textures[a[1]], (GLint)a[2], (GLboolean)a[3], 0, GL_READ_WRITE,
                               gb_textures[a[1]].format);
            break;
        case GB_TEXELS:
            glBindTexture(GB_TEXTURE_BUFFER, textures[a[0]]);
            self->texture_range(GB_TEXTURE_BUFFER, gb_textures[a[0]].format, buffers[a[1]],
                                (GLintptr)(offsets[a[1]] + a[2]), a[3]);
            break;
        case GB_DEPTHS: gb_load_depths(self, a); break;
        case GB_DISPATCH:
        case GB_INDIRECT: gb_dispatch(self, shader, a, kind == GB_INDIRECT); break;
        case GB_BARRIER: glMemoryBarrier(a[0]); break;
        case GB_FLUSH: glFlush(); break;
        case GB_COPY:
            gb_copy(buffers[a[0]], offsets[a[0]] + a[1], buffers[a[2]], a[3], a[4]);
            break;
        case GB_CHECK:
            if ((result = gb_wait(self, (int)a[0])) == PROGRAM_OUT_OF_RANGE) gb_end_run(self, 0, 1);
            break;
        case GB_UNLESS_TEXTURE:
            if (self->ports[a[0]].place == GB_IN_TEXTURE) command += a[1];
            break;
        case GB_SAMPLER_STATE: glSamplerParameteri(self->samplers[a[0]], a[1], (GLint)a[2]); break;
        }
    }
    for (int unit = 0; unit < GB_SAMPLER_UNITS; ++unit) glBindSampler((GLuint)unit, 0);
    return self->failure ? self->failure : result;
}

static program_status gb_check_ports(program_t *self)
{
    for (int a = 0; a < PROGRAM_PORT_COUNT; ++a) {
        int place = self->ports[a].place;
        if (!place && gb_ports[a].bytes && !gb_ports[a].is_number)
            return gb_fail(self, PROGRAM_BAD_ARGUMENT,
                           "%s has not been given memory, a buffer or a texture", gb_ports[a].name);
        for (int b = 0; b < PROGRAM_PORT_COUNT && gb_ports[a].is_written && place >= GB_IN_BUFFER;
             ++b) {
            int overlaps = place == GB_IN_TEXTURE
                               ? self->textures[a] == self->textures[b]
                               : self->buffers[a] == self->buffers[b] &&
                                     self->offsets[a] < self->offsets[b] + gb_buffers[b].size &&
                                     self->offsets[b] < self->offsets[a] + gb_buffers[a].size;
            if (a != b && place == self->ports[b].place && overlaps)
                return gb_fail(self, PROGRAM_BAD_ARGUMENT, "%s is written, and overlaps %s",
                               gb_ports[a].name, gb_ports[b].name);
        }
    }
    return PROGRAM_OK;
}

/* Whether a second run would overwrite what the host has yet to read of the first. */
static int gb_has_unread_results(const program_t *self)
{
    int has_any = GB_GUARD_COUNT > 0 || (GB_INDIRECT_COUNT > 0 && self->counts_groups);
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) has_any |= self->ports[n].output != NULL;
    return self->is_running && has_any;
}

program_status program_start(program_t *self)
{
    program_status result = gb_enter(self);
    if (result) return result;
    if (gb_check_ports(self)) return PROGRAM_BAD_ARGUMENT;
    gb_take_error(); /* clear the app's own errors */
    if (gb_has_unread_results(self) && (result = gb_end_run(self, GB_GUARD_COUNT, 0)) != 0)
        return result;
    for (int n = 0; n < PROGRAM_PORT_COUNT; ++n) {
        const gb_port_state *port = &self->ports[n];
        if (port->input &&
            gb_upload(self, port->upload, self->buffers[n], port->input, gb_ports[n].bytes))
            return self->failure;
    }
    if (GB_NUMBER_BLOCK_BYTES > 0 && self->has_new_numbers &&
        gb_upload(self, self->buffers[GB_NUMBER_STAGING], self->buffers[GB_UNIFORM_BLOCKS],
                  self->host, GB_NUMBER_BLOCK_BYTES))
        return self->failure;
    self->has_new_numbers = self->dispatched = 0, self->is_running = 1;
    self->guard = gb_guards, self->indirect = gb_indirects;
    result = gb_execute(self, gb_run_commands);
    return self->failure || gb_check_errors(self) ? self->failure : result;
}

program_status program_finish(program_t *self)
{
    program_status result = gb_enter(self);
    if (result) return result;
    gb_take_error(); /* clear the app's own errors */
    return self->is_running ? gb_end_run(self, GB_GUARD_COUNT, 0) : PROGRAM_OK;
}

program_status program_run(program_t *self)
{
    program_status result = program_start(self);
    return result ? result : program_finish(self);
}

void program_observe(program_t *self, program_observer observer, void *user)
{
    if (self) self->observer = observer, self->user = user;
}
