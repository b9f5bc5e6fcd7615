//! The formatter. The fuzzer also runs it on unusual layouts.

use std::fs;

use bircheck::Diagnostic;
use bircheck::frontend::format;
use bircheck::{Checker, Source};
use walkdir::WalkDir;

const UNFORMATTED_MODEL: &str = r#"

/* Licence,
   in two lines. */
system   Untidy
{   use Multiset ;const C{N=3;M=-C.N- -1;}


	enum Colour{RED,GREEN}
  record Node{int wrap(0,3)size ;   // aligned
  Node [ ] next;/* inline */
      // last
  }
 virtual V on Colour{RED->f GREEN->f}
 Multiset.type < Node > nodes:=Multiset.create<Node>( );
 fun pick(int a,int b)returns int=a>b?(int)-a:let int c=a*b in c+( count i in 0..C.N:i>=c );
 function f(Colour c){loc start_here:when c==Colour.RED do{}goto b;do invisible{assert true:"a  b";}return;
 loc b:live{c}invoke virtual V(c)return;}
 active[2]fair thread T(int me){int n;
 while(true)do label top:<n:=n+1;>if n>1 do skip;end
 if n==0 do n:=1;
 // about the next arm
 elseif n==1 do n:=2;
 else do n:=0;end
 choose when<n>0>do lock(nodes);do skip;end end}
 invariant wide:forall first in nodes:forall second in nodes:first.size==second.size&&first.next.length==second.next.length&&first.next!=null&&second.next!=null=>first==second;
}// the end"#;

fn format_model(text: &str) -> Result<String, Vec<Diagnostic>> {
    format::format_model(text, &Source::new("", text))
}

#[test]
fn formatted_output_matches_the_snapshot() {
    insta::assert_snapshot!(format_model(UNFORMATTED_MODEL).unwrap());
}

#[test]
fn formatting_preserves_semantics_and_is_idempotent() {
    let files = ["models", "tests/cases"].into_iter().flat_map(WalkDir::new).map(|entry| entry.unwrap().into_path());
    let mut changed_count = 0;
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "bir")) {
        let original = fs::read_to_string(&path).unwrap();
        let Ok(formatted) = format_model(&original) else {
            assert!(original.contains("// expect: invalid"), "{}", path.display());
            continue;
        };
        assert_eq!(format_model(&formatted).unwrap(), formatted, "{}", path.display());
        if formatted != original && original.contains("// line:") {
            assert_eq!(formatted.lines().count(), original.lines().count(), "{}", path.display());
            let get_listing = |text| {
                let (listing, _) = Checker::new(Source::new("m", text)).listing();
                listing
            };
            assert_eq!(get_listing(&formatted), get_listing(&original), "{}", path.display());
            changed_count += 1;
        }
    }
    assert!(changed_count > 0);
}

#[test]
fn a_comment_between_arms_attaches_by_indentation() {
    let create_model = |separator| {
        format!(
            "system S {{\n  init {{\n    if a do\n      skip;\n{separator}else do\n      skip;\n    end\n  }}\n}}\n"
        )
    };
    for separator in ["      // above\n    ", "    // below\n    ", "    /* beside */ "] {
        assert_eq!(format_model(&create_model(separator)).unwrap(), create_model(separator));
    }
}

#[test]
fn the_byte_order_mark_and_line_endings_are_preserved() {
    for line_ending in ["\r\n", "\r"] {
        let encode_text = |text: &str| format!("\u{feff}{}", text.replace('\n', line_ending));
        assert_eq!(
            format_model(&encode_text(UNFORMATTED_MODEL)).unwrap(),
            encode_text(&format_model(UNFORMATTED_MODEL).unwrap())
        );
    }
}
