//! The `recall` tool, called by a scripted model.

use jar_testkit::{Dialect, Reply};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};

impl Recording {
    fn recall(&self, arguments: Value) -> String {
        self.play(&["--resume", "1", "look back"], [Reply::calling("recall", arguments), done()]).success();
        self.server.last_request().last_result().to_owned()
    }

    fn wire_ids(&self) -> Vec<String> {
        self.server.last_request().calls().iter().map(|call| call.id.clone()).collect()
    }
}

#[test]
fn cut_output_comes_back_whole_in_pages() {
    let jar = Recording::new();
    jar.play(&["go"], [bash("seq -f 'Row-%g' 3000"), done()]).success();
    assert!(!jar.server.last_request().contains("Row-1000\\n"));
    let id = jar.wire_ids().remove(0);
    let pages = [1, 2].map(|page| jar.recall(json!({"call_id": id, "query": "", "page": page})));
    assert!(pages[0].len() <= 20_000 && pages[0].ends_with("Use page=2 to go on.]"));
    let whole: String = (1..=3000).map(|number| format!("Row-{number}\n")).collect();
    assert!(pages.map(|page| page.rsplit_once("\n[Page").unwrap().0.to_owned()).concat() == whole);
    let found = jar.recall(json!({"query": "row-2999 SEQ"}));
    assert!(found.starts_with(&format!("[bash result, call_id={id} page=2]")), "{found}");
    assert_eq!(found.matches("call_id=").count(), 1, "{found}");
    assert!(jar.recall(json!({"call_id": id, "page": 3})).contains("from 1 to 2"));
    assert!(jar.recall(json!({"call_id": "nope"})).contains("Search with `query`"));
    assert!(jar.recall(json!({"query": "row-1 absent"})).starts_with("Nothing"));
    assert!(jar.recall(json!({})).contains("Give `call_id`"));
    jar.assert_replays_exactly();
}

#[test]
fn repeated_and_respelt_ids_lead_to_the_call_that_the_model_saw() {
    let jar = Recording::speaking(Dialect::Chat);
    let echo = |word| Reply::new().call_with_id("odd id|0", "bash", json!({"command": format!("echo {word} pear")}));
    jar.play(&["go"], [echo("first"), echo("second"), done()]).success();
    let ids = jar.wire_ids();
    assert_eq!([0, 1].map(|at| jar.recall(json!({"call_id": ids[at]}))), ["first pear\n", "second pear\n"]);
    let [first, second] = [&ids[0], &ids[1]].map(|id| format!("[bash result, call_id={id}]"));
    let expected = format!("{second}\nsecond pear\n\n{first}\nfirst pear\n\n[Newest matches first.]");
    assert_eq!(jar.recall(json!({"query": "PEAR"})), expected);
}
