// Rain on a ball. The particles are structs that stay on the device, and each run moves them one
// step. One invocation covers one particle.
//
//     gles-backend run particles.cs --repeat 200 -o particles.at=rain.gif

// In memory, `speed` starts at byte 16 and a particle takes 32. The host asks the driver for that,
// so nobody has to pad an array by hand.
struct Particle {
    vec3 at;
    uint bounces;
    vec3 speed;
};
layout(std430, binding = 0) buffer World { Particle particles[]; };

// An initialiser makes the argument optional.
uniform float dt = 0.01;
uniform vec3 gravity = vec3(0.0, -2.0, 0.0);

const vec2 BALL = vec2(0.5, 0.35);
const float RADIUS = 0.2, LOSS = 0.5;

void main()
{
    Particle p = particles[gl_GlobalInvocationID.x];
    p.speed += dt * gravity;
    p.at += dt * p.speed;

    vec2 away = p.at.xy - BALL;
    float reach = length(away);
    if (reach < RADIUS && reach > 0.0) {
        vec2 normal = away / reach;
        p.at.xy = BALL + RADIUS * normal;
        p.speed.xy -= (2.0 - LOSS) * min(dot(p.speed.xy, normal), 0.0) * normal;
        p.bounces += 1u;
    }
    // What leaves the unit square falls again from the top, at a place that its number decides.
    if (p.at.y < 0.0 || p.at.x < 0.0 || p.at.x > 1.0) {
        float place = fract(0.618034 * float(gl_GlobalInvocationID.x % 4096u));
        p = Particle(vec3(0.25 + 0.5 * place, 1.0, 0.0), 0u, vec3(0.0));
    }
    particles[gl_GlobalInvocationID.x] = p;
}
