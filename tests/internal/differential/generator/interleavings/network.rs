//! A server and its clients on one `Net` port.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};
use super::gen_result_assertions;

const LOCALS: &str = "Net.socket socket; int wrap (0, 3) r; boolean isAtEnd;";

fn gen_transfer(rng: &Rng, send_weight: i64) -> Vec<Instruction> {
    let receive = "r := r + Net.receive(port, socket);";
    weighted!(rng,
        send_weight => vec![action(format!("Net.send(port, socket, {});", rng.choose_word("1 2 r")))],
        1 => vec![action(receive)],
        2 => vec![action("r := r + Net.receive(port, socket, 3);")],
        2 => vec![action("isAtEnd := Net.atEnd(port, socket);"), conditional_action("!isAtEnd", receive)],
        2 => vec![conditional_action("Net.isReady(port, socket)", "r := r + 1;")],
    )
}

/// Generates the instructions that use a connected socket and then shut it down.
fn gen_session(rng: &Rng, send_weight: i64) -> Vec<Instruction> {
    let mut instructions = rng.gen_vec(1..=2, |_| gen_transfer(rng, send_weight)).concat();
    if rng.gen_bool(40) {
        instructions.push(action("Net.stopSending(port, socket);"));
    }
    if rng.gen_bool(60) {
        instructions.push(action("Net.close(port, socket);"));
    }
    instructions
}

pub fn gen_network_model(rng: &Rng) -> Vec<String> {
    let arguments = weighted!(rng,
        1 => String::new(),
        1 => rng.gen_range(1..=2).to_string(),
        1 => format!("{}, {}, {}", rng.gen_range(1..=2), rng.gen_bool(50), rng.gen_bool(50)),
    );
    let accept = "socket := Net.accept(port);";
    let accept = if rng.gen_bool(40) { guarded_action("Net.canAccept(port)", accept) } else { action(accept) };
    let mut server = vec![action("Net.listen(port);"), accept];
    if rng.gen_bool(40) {
        server.push(action("Net.stopListening(port);"));
    }
    server.extend(gen_session(rng, 3));
    server.push(gen_result_assertions(rng));
    let mut client = vec![action("socket := Net.connect(port);"), guarded_action("Net.isConnected(socket)", "r := 0;")];
    client.extend(gen_session(rng, 12));
    let client_count = if client.len() < 5 { rng.gen_range(1..=2) } else { 1 };
    vec![
        format!("use Net;\nNet.port<int> port := Net.create<int>({arguments});"),
        Script::new(format!("active {}thread Server()", rng.gen_optional(70, "daemon ")), LOCALS, server).render(rng),
        Script::new(format!("active [{client_count}] daemon thread Client()"), LOCALS, client).render(rng),
    ]
}
