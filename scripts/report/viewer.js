// The object as its eigenspace draws it: the nearest views, rolled into line and blended.
for (const canvas of document.querySelectorAll("canvas[data-viewer]")) {
  const data = JSON.parse(canvas.dataset.viewer);
  const { rotations, axis, lights } = data;
  const [height, width, channels] = data.shape;
  const rows = ({ base64, scales }) => {
    const bytes = Int8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const length = bytes.length / scales.length;
    return scales.map((scale, row) =>
      Float32Array.from(bytes.subarray(row * length, (row + 1) * length), (byte) => byte * scale));
  };
  const images = rows(data.images);
  const weights = rows(data.weights);
  const sliders = [...canvas.parentNode.querySelectorAll("input")];

  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const column = (matrix, index) => matrix.map((row) => row[index]);
  const times = (a, b) => a.map((row) => [0, 1, 2].map((index) => dot(row, column(b, index))));
  const about = ([x, y, z], angle) => {
    const cross = [[0, -z, y], [z, 0, -x], [-y, x, 0]];
    const square = times(cross, cross);
    return cross.map((row, i) => row.map((value, j) =>
      (i === j) + Math.sin(angle) * value + (1 - Math.cos(angle)) * square[i][j]));
  };
  // Weights for the few nearest of `distances`, which fade to nothing at the next one.
  const blend = (distances, count) => {
    const order = distances.map((distance, index) => [distance, index]).sort((a, b) => a[0] - b[0]);
    const next = order[count]?.[0] ?? 9;
    const near = order.slice(0, count).map(([d, index]) => [index, (next - d + 1e-9) / (d + 1e-6)]);
    const total = near.reduce((sum, [, weight]) => sum + weight, 0);
    return near.map(([index, weight]) => [index, weight / total]);
  };
  const chord = (a, b) => Math.hypot(...a.map((value, index) => value - b[index]));
  const apart = (a, b) => (axis ? chord(a.flat(), b.flat()) : chord(a[2], b[2]));
  const gaps = (pose) => rotations.map((rotation) => apart(rotation, pose));

  let pose = rotations[Math.floor(0.3 * rotations.length)];
  const spacing = gaps(pose).sort((a, b) => a - b)[axis ? 2 : 4] ?? 9;
  Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");

  const draw = () => {
    const [across, up] = sliders.map((slider) => (slider.value * Math.PI) / 180);
    const light = [Math.sin(across) * Math.cos(up), -Math.sin(up), -Math.cos(across) * Math.cos(up)];
    const sum = new Float32Array(images[0].length);
    for (const [view, share] of blend(gaps(pose), axis ? 2 : 3)) {
      const [right, down] = rotations[view];
      const roll = axis ? 0 : Math.atan2(dot(pose[1], right) - dot(pose[0], down),
        dot(pose[0], right) + dot(pose[1], down));
      let lit = [[0, 1]];
      if (lights) {
        const frame = data.lightsOnCamera ? about([0, 0, 1], roll) : pose;
        const [towards] = times([light], frame);
        lit = blend(lights.map((each) => chord(each, towards)), 4);
      }
      const image = new Float32Array(sum.length);
      images.forEach((eigenimage, k) => {
        const first = view * (lights?.length ?? 1);
        const gain = lit.reduce((total, [index, w]) => total + w * weights[k][first + index], 0);
        for (let i = 0; i < image.length; i++) image[i] += gain * eigenimage[i];
      });
      const [cos, sin, cx, cy] = [Math.cos(roll), Math.sin(roll), (width - 1) / 2, (height - 1) / 2];
      for (let i = 0; i < sum.length; i++) {
        const pixel = Math.floor(i / channels);
        const [x, y] = [(pixel % width) - cx, Math.floor(pixel / width) - cy];
        const [u, v] = [cx + cos * x + sin * y, cy - sin * x + cos * y];
        for (const [left, top] of [[0, 0], [0, 1], [1, 0], [1, 1]]) {
          const [p, q] = [Math.floor(u) + left, Math.floor(v) + top];
          if (p < 0 || q < 0 || p >= width || q >= height) continue;
          const tap = (1 - Math.abs(u - p)) * (1 - Math.abs(v - q));
          sum[i] += share * tap * image[(q * width + p) * channels + (i % channels)];
        }
      }
    }
    const picture = pen.createImageData(width, height);
    picture.data.forEach((_, i) => {
      const value = Math.max(sum[(i >> 2) * channels + ((i % 4) % channels)] / data.white, 0);
      const srgb = value < 0.0031308 ? 12.92 * value : 1.055 * value ** (1 / 2.4) - 0.055;
      picture.data[i] = i % 4 === 3 ? 255 : 255 * srgb;
    });
    pen.putImageData(picture, 0, 0);
  };

  onTurn(canvas, (right, down) => {
    const turn = axis
      ? about(axis, Math.abs(axis[2]) > 0.99 ? right + down : down * axis[0] - right * axis[1])
      : times(about([0, 1, 0], -right), about([1, 0, 0], down));
    const turned = times(turn, pose);
    if (Math.min(...gaps(turned)) <= spacing) pose = turned; // it stays among the training views
    draw();
  });
  for (const slider of sliders) slider.oninput = draw;
  draw();
}
