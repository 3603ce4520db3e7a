// Calls turn(right, down), in radians, as the reader drags or uses the arrow keys.
function onTurn(canvas, turn) {
  let last = null;
  canvas.onpointerdown = (event) => {
    last = event;
    if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!last) return;
    turn((event.clientX - last.clientX) / 100, (event.clientY - last.clientY) / 100);
    last = event;
  };
  canvas.onpointerup = canvas.onpointercancel = () => (last = null);
  canvas.onkeydown = (event) => {
    const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    if (!steps[event.key]) return;
    event.preventDefault();
    turn(...steps[event.key].map((step) => step / 8));
  };
}

// Point clouds that the reader turns.
for (const canvas of document.querySelectorAll("canvas[data-cloud]")) {
  const { points, hues, loops, sphere } = JSON.parse(canvas.dataset.cloud);
  const pen = canvas.getContext("2d");
  let yaw = -0.6;
  let pitch = 0.4;

  const draw = () => {
    const width = canvas.clientWidth * devicePixelRatio;
    const height = canvas.clientHeight * devicePixelRatio;
    Object.assign(canvas, { width, height });
    const reach = 0.44 * Math.min(width, height);
    const style = getComputedStyle(canvas);
    const place = ([x, y, z]) => {
      const towards = x * Math.cos(yaw) - y * Math.sin(yaw);
      const right = x * Math.sin(yaw) + y * Math.cos(yaw);
      const up = z * Math.cos(pitch) - towards * Math.sin(pitch);
      const near = z * Math.sin(pitch) + towards * Math.cos(pitch);
      return [width / 2 + reach * right, height / 2 - reach * up, near];
    };
    const stroke = (path) => {
      pen.beginPath();
      for (const [x, y] of path.map(place)) pen.lineTo(x, y);
      pen.stroke();
    };

    pen.lineWidth = devicePixelRatio;
    pen.strokeStyle = style.getPropertyValue("--rule");
    pen.fillStyle = style.getPropertyValue("--quiet");
    pen.font = `${13 * devicePixelRatio}px system-ui, sans-serif`;
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    if (sphere) {
      pen.arc(width / 2, height / 2, reach, 0, 2 * Math.PI);
      pen.stroke();
    }
    [...canvas.dataset.axes].forEach((name, axis) => {
      const end = (length) => [0, 1, 2].map((other) => (other === axis) * length);
      stroke([end(0), end(1)]);
      pen.fillText(name, ...place(end(1.09)).slice(0, 2));
    });
    pen.strokeStyle = pen.fillStyle;
    for (const loop of loops) stroke([...loop, loop[0]]);

    const radius = devicePixelRatio * Math.min(4, Math.max(1.6, 55 / Math.sqrt(points.length)));
    const placed = points.map((point, index) => [...place(point), hues[index]]);
    for (const [x, y, near, hue] of placed.sort((a, b) => a[2] - b[2])) {
      pen.fillStyle = `hsl(${hue} 70% 50% / ${0.62 + 0.38 * near})`;
      pen.beginPath();
      pen.arc(x, y, radius * (1 + 0.25 * near), 0, 2 * Math.PI);
      pen.fill();
    }
  };

  onTurn(canvas, (right, down) => {
    yaw += right;
    pitch = Math.max(-1.57, Math.min(1.57, pitch + down));
    draw();
  });
  addEventListener("resize", draw);
  draw();
}
