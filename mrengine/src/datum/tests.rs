use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::*;

fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes).unwrap();
    bytes
}

fn printed(key: &impl Serialize, value: &impl Serialize) -> String {
    let mut line = Vec::new();
    print_line(key, value, b"\t", &mut line).unwrap();
    String::from_utf8(line).unwrap()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Shape {
    Dot,
    Line(i16),
    Box { wide: bool, name: String },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Everything(Text, Option<i64>, Vec<Text>, Shape, char, BTreeMap<u8, String>, Bytes, u128);

/// Few distinct bytes, so that prefixes and the escaped bytes are common.
fn text() -> impl Strategy<Value = Text> {
    prop::collection::vec(prop::sample::select(&[0, 1, 2, b'a', 0xfe, 0xff][..]), 0..3).prop_map(Text)
}

fn everything() -> impl Strategy<Value = Everything> {
    let shape = prop_oneof![
        Just(Shape::Dot),
        (-2..2_i16).prop_map(Shape::Line),
        (any::<bool>(), "[a\0é]{0,2}").prop_map(|(wide, name)| Shape::Box { wide, name }),
    ];
    let (list, map) = (prop::collection::vec(text(), 0..2), prop::collection::btree_map(0..2_u8, "a?", 0..2));
    (text(), prop::option::of(-1..1_i64), list, shape, any::<char>(), map, text(), any::<u128>())
        .prop_map(|(a, b, c, d, e, f, g, h)| Everything(a, b, c, d, e, f, Bytes(g.0), h))
}

fn lines() -> impl Strategy<Value = Vec<u8>> {
    let run = (prop::sample::select(&b"ab \t\xa0"[..]), prop_oneof![4 => 1..3_usize, 1 => 60..70_usize]);
    prop::collection::vec(run, 0..40)
        .prop_map(|runs| runs.into_iter().flat_map(|(byte, len)| vec![byte; len]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn bytes_sort_as_values_do_and_decode_to_them(mut values in prop::collection::vec(everything(), 20)) {
        let mut bytes: Vec<_> = values.iter().map(encoded).collect();
        bytes.sort();
        values.sort();
        prop_assert_eq!(bytes.iter().map(|bytes| decode(bytes).unwrap()).collect::<Vec<Everything>>(), values);
    }

    #[test]
    fn descending_fields_reverse_only_themselves(a in (text(), any::<i8>()), b in (text(), any::<i8>())) {
        let key = |(name, number): &(Text, i8)| (Desc(name.clone()), *number);
        prop_assert_eq!(encoded(&key(&a)).cmp(&encoded(&key(&b))), b.0.cmp(&a.0).then(a.1.cmp(&b.1)));
        prop_assert_eq!(decode::<(Desc<Text>, i8)>(&encoded(&key(&a))).unwrap(), key(&a));
    }

    #[test]
    fn floats_sort_by_value(a in prop::num::f64::ANY, b in prop::num::f64::ANY) {
        prop_assume!(!a.is_nan() && !b.is_nan());
        prop_assert_eq!(encoded(&a).cmp(&encoded(&b)), a.total_cmp(&b));
        prop_assert_eq!(decode::<f64>(&encoded(&a)).unwrap().to_bits(), a.to_bits());
    }

    #[test]
    fn words_are_what_a_plain_split_gives(line in lines()) {
        let expected: Vec<&[u8]> = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty()).collect();
        prop_assert_eq!(TextRef::new(&line).words().map(|word| &**word).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn fields_from_either_end_are_what_a_plain_split_gives(line in lines(), ends in any::<u64>()) {
        let (mut ours, mut plain) = (TextRef::new(&line).fields(b'\t'), line.split(|&byte| byte == b'\t'));
        for step in 0..=line.len() + 1 {
            let (field, expected) = match ends >> (step % 32 * 2) & 3 {
                0 => (ours.next_back(), plain.next_back()),
                _ => (ours.next(), plain.next()),
            };
            prop_assert_eq!(field.map(|field| &**field), expected);
        }
    }
}

#[test]
fn encoding_is_as_documented() {
    assert_eq!(encoded(&"a\0"), b"a\0");
    assert_eq!(encoded(&("a\0", -1_i16, Some(true), Desc(1_u8))), b"a\x01\x01\0\x7f\xff\x01\x01\xfe");
}

#[test]
fn values_print_as_writables_do() {
    assert_eq!(
        printed(&("a", Desc(1e7_f64)), &(None::<u8>, vec![1, 2], Bytes(vec![10, 255]))),
        "a\t1.0E7\t\t1,2\t0a ff\n"
    );
    assert_eq!(printed(&(), &Shape::Line(-3)), "Line\t-3\n");
    assert_eq!(printed(&"", &()), "\n");
}

#[test]
fn hashes_are_those_of_the_writables() {
    assert_eq!(hash_fields(&"é", usize::MAX).unwrap(), (31 - 61) * 31 - 87);
    assert_eq!(hash_fields(&((1_i64 << 32) + 7), usize::MAX).unwrap(), 7);
    assert_eq!(hash_fields(&(-5, "ignored"), 1).unwrap(), -5);
}

#[test]
fn type_that_needs_a_self_describing_format_is_refused_in_words() {
    let error = decode::<serde_json::Value>(&encoded(&1)).unwrap_err();
    assert!(error.to_string().contains("self-describing"), "{error}");
}

#[test]
fn values_round_trip_through_their_writables() {
    use dfs_client::sequence_file::Writable;
    fn check<T: Datum + PartialEq + Debug>(value: T, class: Writable) {
        assert_eq!(writable_of::<T>(), class);
        let mut bytes = Vec::new();
        to_writable(&value, class, &mut bytes).unwrap();
        assert_eq!(from_writable::<T>(class.decode(&bytes).unwrap()).unwrap(), value);
    }
    check((), Writable::Null);
    check(String::from("é"), Writable::Text);
    check(Text(vec![0xff]), Writable::Text);
    check(Bytes(vec![0, 1]), Writable::Bytes);
    check(Desc(-7_i32), Writable::Int);
    check(u32::MAX, Writable::Long);
    check(0.5_f32, Writable::Float);
    check((Bytes(vec![1]), 2_u8), Writable::Bytes);
    check(Some(3), Writable::Bytes);
    assert!(to_writable(&u64::MAX, Writable::Long, &mut Vec::new()).is_err());
}

#[test]
fn whole_numbers_parse_as_the_standard_library_parses_them() {
    fn check<T: std::str::FromStr + PartialEq + std::fmt::Debug + 'static>(text: &[u8]) {
        let expected = std::str::from_utf8(text).ok().and_then(|text| text.parse::<T>().ok());
        assert_eq!(TextRef::new(text).parse::<T>(), expected, "{}", text.escape_ascii());
    }
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let mut text: Vec<u8> = ["", "-", "+", "-0"][random.usize(..4)].into();
        text.extend(
            (0..random.usize(..22)).map(|_| if random.u8(..30) == 0 { random.u8(..) } else { random.u8(48..58) }),
        );
        [check::<i32>, check::<u32>, check::<i64>, check::<u64>, check::<u8>].iter().for_each(|check| check(&text));
    }
}
