use sastrugi_catalog::{Namespace, TableName};
use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_spec::IdentifierCase;
use sastrugi_testkit::assert_error;
use serde_json::json;

fn parts(text: &str, case: IdentifierCase) -> Vec<String> {
    Namespace::parse(text, case).unwrap().levels().to_vec()
}

#[test]
fn dots_separate_parts_except_inside_quotes() {
    assert_eq!(parts(r#"a.my-b."c.d"."say ""hi""""#, IdentifierCase::Exact), ["a", "my-b", "c.d", "say \"hi\""]);
    assert_eq!(parts(r#" a b . " c " "#, IdentifierCase::Exact), ["a b", " c "]);
    let name: TableName = "a.b.c".parse().unwrap();
    assert_eq!((name.namespace().to_string(), name.name()), ("a.b".to_owned(), "c"));
    assert_eq!(name.namespace().parent(), Some("a".parse().unwrap()));
}

#[test]
fn only_unquoted_parts_fold() {
    assert_eq!(parts(r#"Shop."Orders""#, IdentifierCase::Upper), ["SHOP", "Orders"]);
    assert_eq!(parts(r#"Shop."Orders""#, IdentifierCase::Lower), ["shop", "Orders"]);
}

#[test]
fn every_name_is_read_back_from_how_it_is_shown() {
    let alphabet = ["a", ".", "\"", " ", "雪", "\n", ""];
    let pairs = alphabet.iter().flat_map(|a| alphabet.map(|b| format!("{a}{b}")));
    for part in pairs.flat_map(|ab| alphabet.map(|c| format!("{ab}{c}"))).filter(|part| !part.is_empty()) {
        let name = TableName::new(Namespace::new([&part, &part]).unwrap(), &part).unwrap();
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    }
}

#[test]
fn malformed_name_says_what_is_wrong() {
    for (text, says) in [
        ("orders", "namespace.name"),
        ("", "empty"),
        ("a..b", "empty"),
        ("a.", "empty"),
        ("a.\"\"", "empty"),
        ("a.\"b", "not closed"),
        ("a.b\"c\"", "whole part"),
        ("a.\"b\"c", "whole part"),
    ] {
        assert_error(text.parse::<TableName>(), InvalidInput, says);
    }
}

#[test]
fn name_has_the_json_form_of_the_rest_protocol() {
    let (name, form) = ("a.\"b.c\".t".parse::<TableName>().unwrap(), json!({"namespace": ["a", "b.c"], "name": "t"}));
    assert_eq!(json!(name), form);
    assert_eq!(serde_json::from_value::<TableName>(form).unwrap(), name);
    for empty in [json!({"namespace": [], "name": "t"}), json!({"namespace": ["a"], "name": ""})] {
        assert!(serde_json::from_value::<TableName>(empty).is_err());
    }
}
