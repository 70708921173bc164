// Gives the inverse of the noise power at a frequency in 1/Å with this CTF. Its CPU twin is `NoiseModel::precisions`.

@group(0) @binding(2) var<storage> ctf_lines: array<vec2f>;

fn precision_at(k: vec2f, ctf: f32) -> f32 {
    let shell = u32(round(length(k) / params.shell_step_per_a));
    let line = select(vec2f(1.0, 0.0), ctf_lines[min(shell, params.shells - 1u)], shell < params.shells);
    return 1.0 / (line.x + line.y * ctf * ctf);
}
