//! Traits that share a variant have nearly proportional errors and frequencies there, so a store
//! keeps their ratios to the page's, which pack best.

/// So many last bits of a value are rounded off before it is divided, and again once it has been
/// multiplied back. That undoes the rounding in between, so that variants in perfect LD stay tied as
/// they are in their file.
const SE_BITS: u32 = 2;
const MAF_BITS: u32 = 5;
/// Alignment compares frequencies so near a half with round numbers, which must stay round.
const NEAR_HALF: f64 = 0.12;

/// A page's values, for a tile's rows.
#[derive(Clone, Copy)]
pub struct Bases<'a> {
    pub se: &'a [f32],
    pub eaf: &'a [f64],
    /// Each row's place in the page, or None if every stretch has every site.
    pub site: Option<&'a [i32]>,
}

impl Bases<'_> {
    pub fn error_ratios(self, se: &[f64]) -> Vec<f32> {
        let mut ratios: Vec<f32> = se.iter().map(|&se| se as f32).collect();
        self.change(&mut ratios, self.se, |se, base| rounded(se, SE_BITS) / base);
        ratios
    }

    pub fn errors(self, mut ratios: Vec<f32>) -> Vec<f32> {
        self.change(&mut ratios, self.se, |ratio, base| {
            rounded(ratio * base, SE_BITS)
        });
        ratios
    }

    /// Of the allele that is the page's minor one.
    pub fn frequency_ratios(self, eaf: &[f64]) -> Vec<f32> {
        let mut ratios = eaf.to_vec();
        self.change(&mut ratios, self.eaf, |eaf, base| {
            let own = if base > 0.5 { 1.0 - eaf } else { eaf };
            rounded(rounded(own as f32, MAF_BITS) / minor(base), MAF_BITS - 2).into()
        });
        ratios.into_iter().map(|ratio| ratio as f32).collect()
    }

    pub fn frequencies(self, ratios: &[f32]) -> Vec<f64> {
        let mut eaf: Vec<f64> = ratios.iter().map(|&ratio| ratio.into()).collect();
        self.change(&mut eaf, self.eaf, |ratio, base| {
            let own = f64::from(rounded(ratio as f32 * minor(base), MAF_BITS));
            let eaf = if base > 0.5 { 1.0 - own } else { own };
            // Adding 2^52 rounds to a whole number, with an instruction that every processor has.
            let round = (eaf * 1e6 + 2f64.powi(52) - 2f64.powi(52)) / 1e6;
            if (base - 0.5).abs() < NEAR_HALF {
                round
            } else {
                eaf
            }
            .clamp(0.0, 1.0)
        });
        eaf
    }

    #[inline(always)]
    fn change<T: Copy>(self, values: &mut [T], bases: &[T], changed: impl Fn(T, T) -> T) {
        match self.site {
            None => values.chunks_mut(bases.len()).for_each(|stretch| {
                std::iter::zip(stretch, bases)
                    .for_each(|(value, &base)| *value = changed(*value, base))
            }),
            Some(sites) => std::iter::zip(values, sites)
                .for_each(|(value, &site)| *value = changed(*value, bases[site as usize])),
        }
    }
}

fn rounded(value: f32, bits: u32) -> f32 {
    f32::from_bits(value.to_bits().wrapping_add(1 << (bits - 1)) >> bits << bits)
}

/// 1 where a site has no frequency to divide by.
fn minor(eaf: f64) -> f32 {
    let minor = eaf.min(1.0 - eaf);
    if minor > 1e-30 { minor as f32 } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_are_equal_in_a_file_come_back_equal_whatever_their_bases() {
        let se: Vec<f32> = (1..=50).map(|at| 0.013 * at as f32).collect();
        let eaf: Vec<f64> = (1..=50).map(|at| 0.0061 * f64::from(at)).collect();
        let bases = Bases {
            se: &se,
            eaf: &eaf,
            site: None,
        };
        let errors = bases.errors(bases.error_ratios(&[0.0123; 100]));
        assert!(errors.iter().all(|&one| one == errors[0]));
        assert!((errors[0] / 0.0123 - 1.0).abs() < 1e-6);
        let frequencies = bases.frequencies(&bases.frequency_ratios(&[0.217; 100]));
        assert!(frequencies.iter().all(|&one| one == frequencies[0]));
        assert!((frequencies[0] / 0.217 - 1.0).abs() < 1e-5);
    }

    #[test]
    fn frequencies_near_a_half_stay_round_and_unknown_ones_unknown() {
        let bases = Bases {
            se: &[1.0; 2],
            eaf: &[0.43, 0.57],
            site: Some(&[1, 0, 1]),
        };
        let found = bases.frequencies(&bases.frequency_ratios(&[0.58, 0.42, f64::NAN]));
        assert_eq!(found[..2], [0.58, 0.42]);
        assert!(found[2].is_nan());
    }
}
