// Shapes for the 3D views. Each part's mesh and each textured material is fetched once, by its key.

import { request } from "./connection.js";
import { GLTFLoader, THREE } from "./three.js";

const PLAIN = "plain"; // The name of a material that stands for none.
const TEXTURED = "textured "; // With a key after it, the name of one that is fetched apart.
const GREY = "#bcc1ca";
const SPARE = 24; // Meshes that are kept while out of view, for Undo.

const meshes = new Map(); // Key -> the promise of a list of objects, with the most recently used last.
const materials = new Map(); // Name -> the promise of a material.
const paints = new Map();

async function load(url, body) {
  const { scene } = await new GLTFLoader().parseAsync(await (await request(url, body)).arrayBuffer(), "");
  const objects = [];
  scene.traverse((object) => object.geometry && objects.push(object));
  return objects;
}

/** Keeps a promise under a key, unless it fails. */
function remember(cache, key, promise) {
  cache.delete(key);
  cache.set(key, promise);
  promise.catch(() => cache.delete(key));
  return promise;
}

async function loadMesh(key) {
  const objects = await load(`../../meshes/${key}`);
  const textured = objects.filter(({ material }) => material.name.startsWith(TEXTURED));
  const names = [...new Set(textured.map(({ material }) => material.name))].filter((name) => !materials.has(name));
  const fetched = names.length && load("../../materials", { names });
  for (const name of names) {
    const find = (swatches) => swatches.find(({ material }) => material.name === name).material;
    remember(materials, name, fetched.then(find));
  }
  for (const object of textured) {
    const { flatShading, vertexColors, name } = object.material;
    object.material = Object.assign((await materials.get(name)).clone(), { flatShading, vertexColors });
  }
  for (const { material, isPoints } of objects) {
    if (isPoints) material.size = 3;
    else if (material.metalness > 0) material.envMap = sky();
  }
  return objects;
}

/** A group with a child for each [part, key], which has the part's `name` and `centre`. */
export async function exhibit(parts) {
  const loaded = parts.map(([, key]) => remember(meshes, key, meshes.get(key) ?? loadMesh(key)));
  const group = new THREE.Group();
  for (const [index, objects] of (await Promise.all(loaded)).entries()) {
    const part = Object.assign(new THREE.Group(), { name: parts[index][0] });
    for (const object of objects) part.add(Object.assign(object.clone(), { own: object.material }));
    part.centre = new THREE.Box3().setFromObject(part).getCenter(new THREE.Vector3());
    group.add(part);
  }
  return group;
}

/** Shows an exhibit's materials, or its parts' colours. One without materials has those anyway, as in a download. */
export function paint(group, parts, inPartColours) {
  inPartColours ||= group.children.every((part) => part.children.every(({ own }) => own.name === PLAIN));
  for (const part of group.children) {
    const colour = inPartColours ? (parts.find(({ name }) => name === part.name)?.colour ?? GREY) : GREY;
    for (const object of part.children) {
      object.material = inPartColours || object.own.name === PLAIN ? paintFor(object, colour) : object.own;
    }
  }
}

export function paintFor({ isPoints, geometry }, color) {
  const flatShading = !geometry.attributes.normal;
  const key = `${color} ${isPoints} ${flatShading}`;
  if (!paints.has(key)) {
    const material = isPoints
      ? new THREE.PointsMaterial({ color, size: 3, sizeAttenuation: false })
      : new THREE.MeshLambertMaterial({ color, flatShading, side: THREE.DoubleSide });
    paints.set(key, material);
  }
  return paints.get(key);
}

/** Frees the meshes that have been out of view for longest. */
export function keepOnly(keys) {
  for (const key of [...meshes.keys()].filter((key) => !keys.has(key)).slice(0, -SPARE)) {
    meshes.get(key).then((objects) => objects.forEach(({ geometry }) => geometry.dispose()), () => {});
    meshes.delete(key);
  }
}

/** Something for metal to mirror, without which it is black. */
function sky() {
  if (!sky.texture) {
    const [width, height] = [64, 32];
    const brightness = (pixel) => 40 + (170 * Math.floor(pixel / width)) / height + 30 * Math.sin((pixel * 6 * Math.PI) / width);
    const pixels = Uint8Array.from({ length: 4 * width * height }, (_, index) => brightness(index >> 2));
    sky.texture = new THREE.DataTexture(pixels, width, height);
    Object.assign(sky.texture, { mapping: THREE.EquirectangularReflectionMapping, needsUpdate: true });
  }
  return sky.texture;
}
