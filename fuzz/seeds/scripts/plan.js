/* steps */ const plan = [{step: "One", 'status': "pending"},];
await tools.update_plan({plan, n: -1.5e3, ok: true, no: null});
tools.apply_patch(["*** Begin Patch", String.raw`*** Delete File: f`, "*** End Patch"].join("\n"));
