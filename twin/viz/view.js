// The rotatable view. It opens on request, so that a finger can scroll past its still picture.

const LOWEST_EYE = 0.15; // as a share of its distance
const PICTURE_ASPECT = 1.4;

function aboveGround({ x, y, z }) {
  const distance = Math.hypot(x, y, z);
  if (z >= LOWEST_EYE * distance) return { x, y, z };
  const scale = (distance * Math.sqrt(1 - LOWEST_EYE ** 2)) / (Math.hypot(x, y) || 1);
  return { x: x * scale, y: y * scale, z: 1.001 * LOWEST_EYE * distance };
}

function offerView(box, { traces, layout, colouring }) {
  const [controls, canvas] = [".controls", ".canvas"].map((name) => box.querySelector(name));
  // A narrow screen needs the eye farther back.
  const home = () => {
    const back = Math.max(1, (PICTURE_ASPECT * canvas.clientHeight) / canvas.clientWidth);
    return Object.fromEntries([..."xyz"].map((a) => [a, back * layout.scene.camera.eye[a]]));
  };
  const camera = () => canvas.layout.scene.camera;
  const look = (eye, center = camera().center) =>
    Plotly.relayout(canvas, { "scene.camera": { eye: { ...eye }, center, up: { x: 0, y: 0, z: 1 } } });
  const zoom = (factor) => () => {
    const { eye, center = { x: 0, y: 0, z: 0 } } = camera();
    look(Object.fromEntries([..."xyz"].map((a) => [a, center[a] + factor * (eye[a] - center[a])])));
  };

  async function open() {
    box.classList.add("open");
    controls.replaceChildren();
    const coloraxis = colouring ? withBarBelow(colouring) : {};
    const margin = { l: 0, r: 0, t: 0, b: 0 };
    const scene = { ...structuredClone(layout.scene), camera: { eye: home() } };
    await Plotly.newPlot(canvas, traces, { ...layout, scene, coloraxis, margin }, CONFIG);
    canvas.on("plotly_relayout", () => {
      const eye = aboveGround(camera().eye);
      if (eye.z !== camera().eye.z) look(eye);
    });
    addButton(controls, "Zoom in", zoom(0.75));
    addButton(controls, "Zoom out", zoom(1 / 0.75));
    addButton(controls, "Reset", () => look(home(), { x: 0, y: 0, z: 0 }));
    addButton(controls, "Close", close);
  }

  function close() {
    Plotly.purge(canvas);
    box.classList.remove("open");
    controls.replaceChildren();
    addButton(controls, "Rotate in 3D", open);
  }

  canvas.addEventListener("wheel", (event) => event.stopPropagation(), { capture: true });
  return "open" in box.dataset ? open() : close();
}

if (document.createElement("canvas").getContext("webgl")) {
  offerView(document.getElementById("view"), data.view);
}

