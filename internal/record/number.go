package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var (
	errNotNumber = errors.New("is not a number")
	errInexact   = errors.New("has more digits than a double holds; declare the field as decimal(p,s) or bigint")
)

// digits is a number as it was written: whole.fraction × 10^exponent.
type digits struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func leadingDigits(text []byte) (run, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func splitNumber(text []byte) (number digits, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		number.negative, text = text[0] == '-', text[1:]
	}
	number.whole, text = leadingDigits(text)
	if len(text) > 0 && text[0] == '.' {
		number.fraction, text = leadingDigits(text[1:])
	}
	if len(text) > 0 && (text[0] == 'e' || text[0] == 'E') {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 32)
		if err != nil {
			return number, false
		}
		number.exponent, text = int(exponent), nil
	}
	return number, len(text) == 0 && len(number.whole)+len(number.fraction) > 0
}

// parseExact gives the number times 10^scale, for an integer or decimal type. It never rounds.
func parseExact(text []byte, t Type, negate bool) (decimal128.Num, error) {
	number, ok := splitNumber(text)
	if !ok {
		return decimal128.Num{}, errNotNumber
	}
	whole, fraction := trimLeadingZeros(number.whole), trimTrailingZeros(number.fraction)
	zeros := t.Scale + number.exponent - len(fraction)
	if len(whole) == 0 {
		if fraction = trimLeadingZeros(fraction); len(fraction) == 0 {
			return decimal128.Num{}, nil
		}
	} else if len(fraction) == 0 && zeros < 0 {
		trimmed := trimTrailingZeros(whole)
		whole, zeros = trimmed, zeros+len(whole)-len(trimmed)
	}
	length := len(whole) + len(fraction) + zeros
	switch {
	case zeros < 0 && t.Scale == 0:
		return decimal128.Num{}, errors.New("is not a whole number")
	case zeros < 0:
		return decimal128.Num{}, fmt.Errorf("has more than the %d decimal places of %s", t.Scale, t)
	case length > t.wholeDigits()+t.Scale:
		return decimal128.Num{}, tooLarge(t)
	}
	value := accumulate(whole, fraction, zeros, length)
	if number.negative != negate {
		value = value.Negate()
	}
	if t.IsInteger() && !fitsBits(value, 8*t.width()) {
		return decimal128.Num{}, tooLarge(t)
	}
	return value, nil
}

func accumulate(whole, fraction []byte, zeros, length int) decimal128.Num {
	const digitsInUint64 = 19
	if length <= digitsInUint64 {
		value := uint64(0)
		for _, digit := range whole {
			value = value*10 + uint64(digit-'0')
		}
		for _, digit := range fraction {
			value = value*10 + uint64(digit-'0')
		}
		for range zeros {
			value *= 10
		}
		return decimal128.FromU64(value)
	}
	var value decimal128.Num
	for _, run := range [][]byte{whole, fraction} {
		for _, digit := range run {
			value = value.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(digit - '0')))
		}
	}
	return value.IncreaseScaleBy(int32(zeros))
}

func fitsBits(value decimal128.Num, bits int) bool {
	low := int64(value.LowBits())
	return value.HighBits() == low>>63 && low>>(bits-1) == low>>63
}

func tooLarge(t Type) error { return fmt.Errorf("is too large for %s", t) }

func trimLeadingZeros(run []byte) []byte {
	for len(run) > 0 && run[0] == '0' {
		run = run[1:]
	}
	return run
}

func trimTrailingZeros(run []byte) []byte {
	for len(run) > 0 && run[len(run)-1] == '0' {
		run = run[:len(run)-1]
	}
	return run
}

// parseDouble gives the nearest double, which is what a sender of 0.1 means. It refuses what is no double at all: a
// number out of range, and a whole number whose last digits would change.
func parseDouble(text []byte) (float64, error) {
	number, ok := splitNumber(text)
	value, err := strconv.ParseFloat(string(text), 64)
	switch {
	case !ok && err == nil && (math.IsNaN(value) || math.IsInf(value, 0)):
		return value, nil
	case !ok:
		return 0, errNotNumber
	case err != nil:
		return 0, tooLarge(Type{Kind: Double})
	case value == 0 && len(trimLeadingZeros(number.whole))+len(trimLeadingZeros(number.fraction)) > 0:
		return 0, errors.New("is too small for double")
	case math.Abs(value) >= 1<<53 && number.exponent == 0 && len(trimTrailingZeros(number.fraction)) == 0:
		whole := trimLeadingZeros(number.whole)
		exact := strconv.AppendFloat(nil, math.Abs(value), 'f', 0, 64)
		shortest := strconv.AppendFloat(nil, math.Abs(value), 'f', -1, 64)
		if !bytes.Equal(whole, exact) && !bytes.Equal(whole, shortest) {
			return 0, errInexact
		}
	}
	return value, nil
}
