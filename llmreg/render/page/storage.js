// What the browser keeps across a reload. Where it refuses, as in a sandboxed frame, values last until the page closes.

const storage = { works: true, unsaved: new Map() };

function recall(key) {
  if (storage.unsaved.has(key)) return storage.unsaved.get(key);
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    storage.works = false;
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    storage.unsaved.delete(key);
  } catch {
    storage.works = false;
    storage.unsaved.set(key, value);
  }
}
