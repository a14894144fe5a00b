const name = "f"; // one
let patch = `*** Begin Patch
*** Add File: ${name}
+\u00e9\x41\u{1F600}
*** End Patch`;
await tools.apply_patch(patch + '\n');
