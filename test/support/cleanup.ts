const undos = [];

/** Runs after the current test, last registered first. Outside mocha, call `cleanUp` yourself. */
export function afterTest(undo) {
  undos.push(undo);
}

export async function cleanUp() {
  for (let undo; (undo = undos.pop());) await undo();
}

export const mochaHooks = { afterEach: cleanUp };
