import { fileTools, reactAgent } from "treadle";

export default reactAgent({
  name: "tools-user",
  model: "local",
  instructions:
    "You work on the user's files with tools. Paths are relative. Read a file before you change it. When the task is done, answer briefly.",
  // The tools cannot leave this folder, and each change waits for your approval.
  tools: fileTools({ root: new URL("./workspace", import.meta.url) }),
  // A small model would otherwise answer without looking at the files.
  toolChoice: "required",
  // It also follows an example better than an instruction. A larger model needs neither.
  demos: [
    {
      input: "In sample.txt, make the colour blue.",
      steps: [
        { tool: "read_file", args: { path: "sample.txt" }, observation: "size: 3\ncolour: red\n" },
        {
          tool: "edit_file",
          args: { path: "sample.txt", oldText: "red", newText: "blue" },
          observation: "Edited sample.txt.",
        },
      ],
      output: "The colour is now blue.",
    },
  ],
});
