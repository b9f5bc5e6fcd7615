// Starts `bir lsp` for the open models.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/**
 * @param {vscode.ExtensionContext} context
 * @returns {Promise<void>}
 */
async function activate(context) {
  const settings = vscode.workspace.getConfiguration("bir");
  /** @type {string} */
  const command = settings.get("path", "bir");
  /** @type {string[]} */
  const plugins = settings.get("plugins", []);
  const args = ["lsp", ...plugins.map((file) => `--plugin=${file}`)];
  const client = new LanguageClient("bir", "BIR", { command, args }, { documentSelector: [{ language: "bir" }] });
  context.subscriptions.push(client);
  await client.start();
}

module.exports = { activate };
