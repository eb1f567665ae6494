// The light-field viewer: shift the views around the viewpoint to the plane in focus, and average them.
for (const field of document.querySelectorAll(".field")) {
  const { columns, rows, offsets, limits } = JSON.parse(field.dataset.layout);
  const mosaic = field.querySelector("img");
  const canvas = field.querySelector("canvas");
  const [focus, aperture] = field.querySelectorAll("input");
  const eye = { column: (columns - 1) / 2, row: (rows - 1) / 2 };

  const draw = () => {
    const { width, height } = canvas;
    const context = canvas.getContext("2d");
    const disparity = limits[0] + focus.value * (limits[1] - limits[0]);
    const reach = 1 + aperture.value * Math.max(columns, rows);
    let total = 0;
    offsets.forEach(([right, down], index) => {
      const column = index % columns;
      const row = Math.floor(index / columns);
      const weight = Math.min(1, reach - Math.hypot(column - eye.column, row - eye.row));
      if (weight <= 0) return;
      total += weight;
      context.globalAlpha = weight / total; // A running mean.
      context.drawImage(mosaic, column * width, row * height, width, height, right * disparity, down * disparity, width, height);
    });
  };
  const move = (column, row) => {
    eye.column = Math.min(Math.max(column, 0), columns - 1);
    eye.row = Math.min(Math.max(row, 0), rows - 1);
    draw();
  };

  canvas.onpointermove = (event) =>
    move((event.offsetX / canvas.clientWidth) * (columns - 1), (event.offsetY / canvas.clientHeight) * (rows - 1));
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    move(Math.round(eye.column) + step[0], Math.round(eye.row) + step[1]);
  };
  focus.oninput = aperture.oninput = draw;
  mosaic.decode().then(() => {
    canvas.width = mosaic.naturalWidth / columns;
    canvas.height = mosaic.naturalHeight / rows;
    draw();
  });
}
